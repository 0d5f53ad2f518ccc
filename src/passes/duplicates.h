#pragma once

#include "ir/graph.h"

namespace ferry {

// Merges equal small constants, and nodes that apply the same op to the same operands. Covers subgraphs, and says
// whether any nodes merged.
bool removeDuplicates(Graph& graph);

}  // namespace ferry
