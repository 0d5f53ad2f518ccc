// Random numbers, fresh at every run. They have no kernel, so nothing folds or merges them.
#pragma once

#include "ir/op.h"

namespace ferry {

// float32, uniform in [0, 1).
struct RandomUniform {
  static constexpr std::string_view name = "RandomUniform";
  Shape shape;

  void fields(Fields& field) { field("shape", shape); }
  Type infer(Operands /*operands*/) const { return {DType::Float32, shape}; }
};

}  // namespace ferry
