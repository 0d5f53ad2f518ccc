// Ops whose result is a view of their operand, and the two that deal in sizes alone.
#pragma once

#include "ir/op.h"

namespace ferry {

// A copy. It only appears where a writer needs an output to be a tensor of its own.
struct Identity {
  static constexpr std::string_view name = "Identity";
  static constexpr size_t moves = 1;

  Type infer(Operands operands) const { return operands[0]; }
  View view(const Ints& operand) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// Also Squeeze, Unsqueeze and Flatten. Every size is spelled out: see resolveReshape.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  static constexpr size_t moves = 1;
  Shape shape;

  void fields(Fields& field) { field("shape", shape); }
  Type infer(Operands operands) const;
  View view(const Ints& operand) const;
};

struct Transpose {
  static constexpr std::string_view name = "Transpose";
  static constexpr size_t moves = 1;
  Ints permutation;

  void fields(Fields& field) { field("permutation", permutation); }
  Type infer(Operands operands) const;
  View view(const Ints& operand) const;
};

// `shape` is the result's.
struct Broadcast {
  static constexpr std::string_view name = "Broadcast";
  static constexpr size_t moves = 1;
  Shape shape;

  void fields(Fields& field) { field("shape", shape, Role::Extents); }
  Type infer(Operands operands) const;
  View view(const Ints& operand) const;
  std::optional<Alignment> alignment(Operands operands) const;
};

// Along every axis, `shape` elements from index `begin` on, `steps` apart. All of them lie within the operand; a
// negative step walks backwards. sliceOf builds one from the bounds that formats give.
struct Slice {
  static constexpr std::string_view name = "Slice";
  static constexpr size_t moves = 1;
  Shape begin;
  Shape shape;
  Ints steps;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  View view(const Ints& operand) const;
  std::optional<Alignment> alignment(Operands operands) const;
};

// start:stop:step along one axis, as in Python: negative bounds count from the end, and are clamped.
struct SliceBounds {
  int64_t axis;
  Dim start;
  Dim stop;
  int64_t step = 1;
};
Slice sliceOf(const Shape& operand, const std::vector<SliceBounds>& bounds);

// 0, 1, ... count - 1
struct Iota {
  static constexpr std::string_view name = "Iota";
  Dim count;
  Element element = DType::Int32;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

// The operand's shape, read at run time. Only the emitter adds these: a reader that wants a shape uses Builder::sizes,
// unless the rank is unknown.
struct ShapeOf {
  static constexpr std::string_view name = "ShapeOf";
  static constexpr bool seesQuantization = true;
  Element element = DType::Int32;

  void fields(Fields& field) { field("element", element); }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

}  // namespace ferry
