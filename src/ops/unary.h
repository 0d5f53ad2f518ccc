// Ops that map each element on its own.
#pragma once

#include "ir/op.h"
#include "ops/attributes/clamp.h"

namespace ferry {

// GeluTanh is x / 2 * (1 + tanh(scale * (x + cubic * x^3))).
constexpr double geluTanhScale = 0.7978845608028654;
constexpr double geluTanhCubic = 0.044715;

struct Unary {
  // Round takes halves to even. HardSigmoid is clip(x / 6 + 1 / 2, 0, 1) and Elu has alpha 1.
  // clang-format off
  enum Kind : uint8_t {
    Abs, Neg, Sign, Floor, Ceil, Round, Sqrt, Rsqrt, Reciprocal, Square, Exp, Log,
    Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc, Expm1, Log1p,
    Sigmoid, HardSigmoid, Swish, HardSwish, Softplus, Mish, Elu, Gelu, GeluTanh,
    Not, BitNot, IsNan,
  };
  // clang-format on
  static constexpr std::string_view name = "Unary";
  Kind kind;

  // Whether its results are whole numbers.
  bool rounds() const { return kind == Sign || kind == Floor || kind == Ceil || kind == Round; }
  std::string_view label() const;
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Shape> evaluateSizes(SizeTensors inputs) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment(); }
  Value* decompose(Builder& b, const Values& inputs) const;
};

// Relu, Relu6 and every other clip to constant bounds.
struct Clip {
  static constexpr std::string_view name = "Clip";
  Clamp range;

  void fields(Fields& field) { range.fields(field); }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment(); }
  Value* decompose(Builder& b, const Values& inputs) const;
};

struct LeakyRelu {
  static constexpr std::string_view name = "LeakyRelu";
  double slope = 0;

  void fields(Fields& field) { field("slope", slope); }
  Type infer(Operands operands) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment(); }
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
