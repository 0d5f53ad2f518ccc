// Ops that rescale elements by a statistic of their neighbours. Batch norm is a Mul and an Add.
#pragma once

#include "ir/op.h"

namespace ferry {

struct Softmax {
  static constexpr std::string_view name = "Softmax";
  int64_t axis = 0;
  bool log = false;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment{{axis}}; }
  Value* decompose(Builder& b, const Values& inputs) const;
};

// Normalize(x), Normalize(x, scale) or Normalize(x, scale, bias), where scale and bias broadcast to x.
//   Standard  (x - mean) / sqrt(variance + epsilon): layer, instance and group norm
//   Rms       x / sqrt(mean(x^2) + epsilon)
//   L2        x / sqrt(max(sum(x^2), epsilon))
struct Normalize {
  enum Kind : uint8_t { Standard, Rms, L2 };
  static constexpr std::string_view name = "Normalize";
  Kind kind;
  Ints axes;  // sorted
  double epsilon = 0;

  std::string_view label() const;  // "StandardNorm", "RmsNorm", "L2Norm"
  void fields(Fields& field);
  Type infer(Operands operands) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment{axes}; }
  Value* decompose(Builder& b, const Values& inputs) const;
};

// x / (bias + alpha * sum(x^2))^beta, summed over the neighbours from `before` back to `after` ahead along `axis`.
struct LocalResponseNorm {
  static constexpr std::string_view name = "LocalResponseNorm";
  int64_t axis = 0;
  int64_t before = 0;
  int64_t after = 0;
  double bias = 1;
  double alpha = 1;
  double beta = 0.5;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment{{axis}}; }
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
