// Random numbers, fresh at every run. They have no kernel, so nothing folds them.
#pragma once

#include "ir/op.h"

namespace ferry {

// float32, uniform in [0, 1).
struct RandomUniform {
  static constexpr std::string_view name = "RandomUniform";
  Shape shape;
  int64_t stream = 0;  // tells independent draws apart, so that they are not taken for duplicates

  void fields(Fields& field);
  Type infer(Operands /*operands*/) const { return {DType::Float32, shape}; }
};

}  // namespace ferry
