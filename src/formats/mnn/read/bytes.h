// The int8 kernels have a coding of their own, so plain bytes reach it and leave it through floats, with a scale of 1.
// Reading those steps as a change of type keeps the scales of a model's integer inputs and outputs.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry::mnn {

// What FloatToInt8 makes of `floats` with a scale of 1 and this zero point, in the element `coded`. Null unless they
// were bytes, and keep their values.
Value* codedBytes(const Expr& floats, int64_t zeroPoint, const Element& coded);

// `floats` cast to `to`. Null unless those are the bytes that Int8ToFloat has decoded.
Value* decodedBytes(const Expr& floats, DType to);

}  // namespace ferry::mnn
