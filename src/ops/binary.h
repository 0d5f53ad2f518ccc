// Ops that combine elements at the same index. Operands broadcast as in NumPy, and have one element type.
#pragma once

#include "ir/op.h"
#include "ops/attributes/clamp.h"

namespace ferry {

struct Binary {
  // Div truncates integers. FloorMod has the divisor's sign and TruncMod the dividend's. PRelu is (x, slope).
  // clang-format off
  enum Kind : uint8_t {
    Add, Sub, Mul, Div, FloorDiv, FloorMod, TruncMod, Pow, Min, Max, SquaredDifference, PRelu, Atan2,
    Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual,
    And, Or, Xor, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight,
  };
  // clang-format on
  static constexpr std::string_view name = "Binary";
  Kind kind;
  Clamp activation;

  bool isCommutative() const;
  bool isAnyOf(std::initializer_list<Kind> kinds) const;
  bool isArithmetic() const { return isAnyOf({Add, Sub, Mul, Div}); }
  bool isComparison() const { return isAnyOf({Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual}); }

  std::string_view label() const;
  void fields(Fields& field) { activation.fields(field); }
  Traits traits() const { return {.onlyCompares = activation.isNone() && (isComparison() || isAnyOf({Min, Max}))}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Shape> evaluateSizes(SizeTensors inputs) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment(); }
  Value* decompose(Builder& b, const Values& inputs) const;
};

// Select(condition, ifTrue, ifFalse)
struct Select {
  static constexpr std::string_view name = "Select";

  Traits traits() const { return {.conditionSlot = 0, .onlyMoves = true}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Shape> evaluateSizes(SizeTensors inputs) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment(); }
};

}  // namespace ferry
