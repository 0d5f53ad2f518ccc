// For a runtime that does not infer shapes past the first one that is dynamic.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Whether it has or follows from a dynamic size, a branch or a loop, even if its own shape is fixed.
bool isSizedWhileRunning(const Value* value);

}  // namespace ferry
