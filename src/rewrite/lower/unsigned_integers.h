#pragma once

#include "ir/builder.h"
#include "rewrite/ranges/ranges.h"

namespace ferry {

// The results of a node on uint32 or uint64, computed on signed integers with the same bits. An unsigned operand or
// result that the next such node meets needs no tensor of its own. Empty if there is no such form.
Values computeAsSigned(Builder& b, const Node& node, ValueRanges& ranges);

}  // namespace ferry
