// When an op on integers gives the same results in a type that holds fewer of them.
#pragma once

#include "rewrite/ranges/ranges.h"

namespace ferry {

// Whether the low bits of its results follow from those of its operands alone, as for sums, products and moves.
bool keepsLowBits(const Node& node, ValueRanges& ranges);

// For a node on 64-bit integers or uint32.
bool isExactInInt32(const Node& node, ValueRanges& ranges);

// For integers.
bool isExactInFloat32(const Value* value, ValueRanges& ranges);
bool isExactInFloat32(const Node& node, ValueRanges& ranges);

// The operands that hold the elements that the op works on.
Values dataOf(const Node& node);

// The node's operands, with `change` applied to those.
Values withData(const Node& node, const std::function<Value*(Value*)>& change);

// Whether rounding a float operand can change a result by more than a rounding, as in a comparison or a Floor.
bool showsRounding(const Node& node);

}  // namespace ferry
