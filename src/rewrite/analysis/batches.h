// Whether a model treats each item of its dynamic batch on its own.
#pragma once

#include "ir/graph.h"

namespace ferry {

// The symbols of the batch, which is the first axis of some inputs. None unless each item of every output follows from
// that item of those inputs alone. An output's batch comes after axes of size 1 at most.
Shape independentBatchOf(const Graph& graph);

// Whether one axis of the node's first operand is a batch by the op's definition, as for a convolution.
bool takesBatchOfItems(const Node* node);

}  // namespace ferry
