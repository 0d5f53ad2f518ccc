// What can become of dynamic sizes in a runtime that is given the inputs' shapes, none of them empty, before it runs.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Whether the axis can turn out to have no elements, as after a NonZero that finds none or in x[1:] of one row.
bool mayBeEmpty(const Value* value, int64_t axis);
// The same, for any axis.
bool mayBeEmpty(const Value* value);

// Whether its shape may come from tensors that hold sizes, or from a branch or loop. Such a runtime cannot plan for it.
bool isSizedWhileRunning(const Value* value);

}  // namespace ferry
