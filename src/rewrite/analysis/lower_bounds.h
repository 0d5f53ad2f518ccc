// What the ops before a value show about how low its elements get.
#pragma once

#include "ir/graph.h"

namespace ferry {

// No element is lower, though a NaN may be there. Minus infinity if nothing is known.
double lowerBoundOf(const Value* value);

}  // namespace ferry
