// What a graph reveals about the range of a float tensor.
#pragma once

#include "ir/graph.h"
#include "ops/attributes/clamp.h"

namespace ferry {

// Every element lies within the result, NaN aside. It looks back a few nodes, and reads only small constants.
Clamp boundsOf(const Value* value);

}  // namespace ferry
