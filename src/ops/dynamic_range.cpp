#include "ops/dynamic_range.h"

#include "base/error.h"

namespace ferry {

Types DynamicQuantize::infer(Operands operands) const {
  const Type& x = operands[0];
  if (x.element != DType::Float32) invalid("it quantizes float32, not ", x);
  return {x.withElement(DType::UInt8), Type(DType::Float32, {}), Type(DType::UInt8, {}), x};
}

Values DynamicQuantize::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Ints axes = sequence(0, x->rank());
  const Expr low = x.reduce(Reduce::Min, axes, false).clip({.max = 0});
  const Expr span = x.reduce(Reduce::Max, axes, false).clip({.min = 0}) - low;
  const Expr scale = span.binary(Binary::Equal, 0.0).select(x.like(1), span / 255);
  const Expr zero = (-low / scale).clip({0, 255}).unary(Unary::Round);
  const Expr steps = ((x / scale).unary(Unary::Round) + zero).clip({0, 255});
  return {steps.cast(DType::UInt8), scale, zero.cast(DType::UInt8), (steps - zero) * scale};
}

Expr roundedToBytes(const Expr& x) {
  return {x.builder(), x.builder().addAll(DynamicQuantize(), {x})[DynamicQuantize::Rounded]};
}

std::vector<Op> dynamicRangeOps() { return {DynamicQuantize(), ScaledSums()}; }

}  // namespace ferry
