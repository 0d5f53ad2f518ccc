// Arithmetic on single elements and on whole tensors. All but the commonest float32 cases are computed in a wide type.
#pragma once

#include "ops/binary.h"
#include "ops/unary.h"

namespace ferry {

// Calls `visit` with a zero of the type that holds every value of `dtype`, and with that type's DType.
template <class Visit>
void withWideType(DType dtype, const Visit& visit) {
  if (isFloat(dtype)) return visit(double{}, DType::Float64);
  if (dtype == DType::UInt64) return visit(uint64_t{}, DType::UInt64);
  return visit(int64_t{}, DType::Int64);
}

// For the wide types. Conditions are 0 or 1. Integers wrap, and give 0 when divided by 0.
template <class Wide>
Wide combineElements(Binary::Kind kind, Wide x, Wide y);

template <class Wide>
Wide combineAll(Binary::Kind kind, Wide first, std::span<const Wide> others);

Tensor mapElements(Unary::Kind kind, const Tensor& x);
// `result` comes allocated, with the shape that the operands broadcast to.
void combineTensors(Binary::Kind kind, const Tensor& x, const Tensor& y, Tensor& result);
Tensor clipped(const Tensor& x, Clamp range);
Tensor broadcastTo(const Tensor& x, const Ints& shape);

}  // namespace ferry
