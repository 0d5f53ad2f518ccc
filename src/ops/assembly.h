// Ops that join, part, repeat and surround tensors.
#pragma once

#include "ir/op.h"

namespace ferry {

struct Concat {
  static constexpr std::string_view name = "Concat";
  static constexpr size_t moves = allOperands;
  int64_t axis = 0;

  void fields(Fields& field) { field("axis", axis, Role::Axis); }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment{{axis}}; }
};

struct Split {
  static constexpr std::string_view name = "Split";
  static constexpr size_t moves = 1;
  int64_t axis = 0;
  Shape sizes;  // of the results along the axis

  void fields(Fields& field);
  Types infer(Operands operands) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment{{axis}}; }
  void evaluate(Tensors inputs, Results results) const;
  Values decompose(Builder& b, const Values& inputs) const;
};

struct Tile {
  static constexpr std::string_view name = "Tile";
  static constexpr size_t moves = 1;
  Shape repeats;

  void fields(Fields& field) { field("repeats", repeats, Role::Extents); }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands operands) const;
};

// Pad(x, scalar) in Constant mode, else Pad(x). The amounts, one for each axis, are never negative: Expr::pad also
// crops.
struct Pad {
  // Reflect leaves the edge out of the mirror image and Symmetric repeats it.
  enum class Mode : uint8_t { Constant, Reflect, Symmetric, Edge, Wrap };
  static constexpr std::string_view name = "Pad";
  static constexpr size_t moves = allOperands;
  Shape before;
  Shape after;
  Mode mode = Mode::Constant;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands operands) const;
};

// UpdateSlice(x, update) is x with `update` written over it from index `begin` on. The update lies within x.
struct UpdateSlice {
  static constexpr std::string_view name = "UpdateSlice";
  static constexpr size_t moves = 2;
  Shape begin;

  void fields(Fields& field) { field("begin", begin, Role::Offsets); }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
