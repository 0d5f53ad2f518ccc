// When a rule may trade one way of rounding for another.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Whether the value comes from a sum of products, and so carries rounding noise in any runtime. Other floats may hold
// exact numbers, such as indices, for which x / 3 and x * (1 / 3) are not the same.
bool isNoisy(const Value* value);

// Whether a step soon after turns a last-bit difference into a whole one: rounding, a cast to integers, a comparison.
bool feedsThreshold(const Value* value);

// Whether a small float32 constant is finite and no larger than `most` throughout.
bool isWithin(const Value* constant, double most);

}  // namespace ferry
