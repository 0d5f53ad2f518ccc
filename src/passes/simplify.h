// The shared rule library, applied. Both cover subgraphs and leave no dead or duplicate node.
#pragma once

#include "rewrite/target.h"

namespace ferry {

// With a target, the graph must be legal for it, and stays so.
void simplify(Graph& graph, const Target* target = nullptr);

// The same, with the rules that only run last.
void fuse(Graph& graph, const Target& target);

}  // namespace ferry
