// Checks that the layers' `infer` share.
#pragma once

#include "ir/op.h"

namespace ferry {

// From `least` to `most` operands, all of one numeric element type.
void checkAlike(Operands operands, size_t least, size_t most);
// The same, of a floating-point type.
void checkFloats(Operands operands, size_t least, size_t most);

// `what` names the operand for the user: "bias".
void checkRank(std::string_view what, const Type& operand, int64_t rank);
void checkShape(std::string_view what, const Type& operand, const Shape& expected);

// A size that is provably no multiple of the divisor is an error.
Dim dividedExactly(const Dim& size, int64_t divisor);

}  // namespace ferry
