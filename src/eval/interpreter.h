// Runs a graph on tensors. Composites without a kernel run through their decomposition.
#pragma once

#include "ir/graph.h"

namespace ferry {

struct RunOptions {
  // More passes through loop bodies than this, all told, are an error.
  int64_t mostIterations = 1'000'000;
  // Sees each result of the outermost graph's nodes.
  std::function<void(const Value&, const Tensor&)> observe;
};

std::vector<Tensor> run(const Graph& graph, std::vector<Tensor> inputs, const RunOptions& options = {});

// One node whose attributes have no symbols.
std::vector<Tensor> run(const Node& node, std::vector<Tensor> inputs, const RunOptions& options = {});

}  // namespace ferry
