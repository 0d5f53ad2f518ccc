// For a runtime that is given the inputs' shapes, and plans its memory, before it runs.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Whether its shape may come from tensors that hold sizes, or from a branch or loop. Such a runtime cannot plan for it.
bool isSizedWhileRunning(const Value* value);

}  // namespace ferry
