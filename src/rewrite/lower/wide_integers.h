#pragma once

#include "ir/builder.h"
#include "rewrite/ranges/ranges.h"

namespace ferry {

// The result of an int64 Div or FloorDiv, from sums and products. Empty for any other node.
Values divideByEstimates(Builder& b, const Node& node, ValueRanges& ranges);

}  // namespace ferry
