// Rewrites what a target refuses, with the rules that rewrite/lowering.h describes.
#pragma once

#include "rewrite/ranges/ranges.h"
#include "rewrite/target.h"

namespace ferry {

// Why some source nodes cannot be converted.
struct Problem {
  Origin origin;
  Message reason;
  bool isInvalid = false;  // the file is at fault, rather than what we or the target can do
};

// Covers subgraphs. Meets the device's limits where it can. Nodes that still break a required one are the problems.
std::vector<Problem> legalise(Graph& graph, const Target& target, Narrowing narrowing = Narrowing::WhereSafe);

// For one node, and the required limits alone. Value::current gives what became of its results.
std::vector<Problem> legalise(Node& node, const Target& target);

}  // namespace ferry
