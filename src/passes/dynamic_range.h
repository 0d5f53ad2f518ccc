// A source that rounds the inputs of its layers as it runs spells that out in many ops. Runtimes have one kernel for
// it, which rounds in a way of its own and no more coarsely.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Turns such layers into those of `isDynamicRange`. Covers subgraphs, and says whether anything changed.
bool raiseDynamicRange(Graph& graph);

}  // namespace ferry
