// Matrix products.
#pragma once

#include "ops/attributes/clamp.h"

namespace ferry {

// Both operands have rank 2 or more; the axes before the last two broadcast.
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  bool transposeA = false;
  bool transposeB = false;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

// Dense(x[..., in], weights[out, in]), perhaps with bias[out], gives [..., out].
struct Dense {
  static constexpr std::string_view name = "Dense";
  Clamp activation;

  void fields(Fields& field) { activation.fields(field); }
  Traits traits() const { return {.isLayer = true}; }
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
