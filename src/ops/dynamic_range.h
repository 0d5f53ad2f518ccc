// Quantization whose range comes from the tensor itself, as a model runs.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// Rounds a float32 tensor to uint8, over the range that covers it and zero. Gives the steps, their scale, their zero
// point, and the real numbers that they stand for.
struct DynamicQuantize {
  static constexpr std::string_view name = "DynamicQuantize";
  enum Result : uint8_t { Steps, Scale, ZeroPoint, Rounded };

  Types infer(Operands operands) const;
  Values decompose(Builder& b, const Values& inputs) const;
};

// Its last result alone.
Expr roundedToBytes(const Expr& x);

// ScaledSums(sums, scale, product) is `sums`, the exact int32 result of a layer on such steps. It records that
// sums * scale is `product`, the same layer on real numbers, for which runtimes have kernels.
struct ScaledSums {
  static constexpr std::string_view name = "ScaledSums";

  Type infer(Operands operands) const { return operands[0]; }
  Value* decompose(Builder& /*b*/, const Values& inputs) const { return inputs[0]; }
};

}  // namespace ferry
