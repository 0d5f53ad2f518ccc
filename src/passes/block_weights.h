// Weights in blocks, for a target that does not take them as they are. Both of these cover subgraphs.
#pragma once

#include "rewrite/target.h"

namespace ferry {

// Takes their nodes apart where that lets the file hold the integers, instead of the floats that they stand for.
void keepBlocksCompact(Graph& graph, const Target& target);

// Makes them plain floats.
void widenBlocks(Graph& graph);

}  // namespace ferry
