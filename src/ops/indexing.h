// Ops that pick or place elements by index. Indices are int32 or int64; they may be negative, counting from the end,
// only where `wraps` is set.
#pragma once

#include "ops/binary.h"

namespace ferry {

// Gather(x, indices): the indices' axes take the place of `axis`. The first `batchAxes` of both are shared.
struct Gather {
  static constexpr std::string_view name = "Gather";
  static constexpr size_t moves = 1;
  int64_t axis = 0;
  int64_t batchAxes = 0;
  bool wraps = false;

  void fields(Fields& field);
  Traits traits() const { return {.indexSlot = 1}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands operands) const;
};

// GatherNd(x, indices): the indices' last axis holds positions in x's leading axes, after the shared `batchAxes`.
struct GatherNd {
  static constexpr std::string_view name = "GatherNd";
  static constexpr size_t moves = 1;
  int64_t batchAxes = 0;
  bool wraps = false;

  void fields(Fields& field);
  Traits traits() const { return {.indexSlot = 1}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

// GatherElements(x, indices): the result has the indices' shape, and each index replaces its own position along `axis`.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  static constexpr size_t moves = 1;
  int64_t axis = 0;
  bool wraps = false;

  void fields(Fields& field);
  Traits traits() const { return {.indexSlot = 1}; }
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// How an update meets the element that is there.
enum class Combine : uint8_t { Replace, Add, Mul, Min, Max };
// For all but Replace.
Binary::Kind arithmeticOf(Combine combine);

// ScatterNd(x, indices, updates): the inverse of GatherNd, on a copy of x.
struct ScatterNd {
  static constexpr std::string_view name = "ScatterNd";
  Combine combine = Combine::Replace;
  bool wraps = false;

  void fields(Fields& field);
  Traits traits() const { return {.indexSlot = 1, .onlyMoves = combine == Combine::Replace}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

// ScatterElements(x, indices, updates): the inverse of GatherElements, on a copy of x.
struct ScatterElements {
  static constexpr std::string_view name = "ScatterElements";
  int64_t axis = 0;
  Combine combine = Combine::Replace;
  bool wraps = false;

  void fields(Fields& field);
  Traits traits() const { return {.indexSlot = 1, .onlyMoves = combine == Combine::Replace}; }
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// OneHot(indices, on, off) with scalars on and off: a new axis of size `depth`. An index out of range gives only off.
struct OneHot {
  static constexpr std::string_view name = "OneHot";
  int64_t axis = 0;
  Dim depth;

  void fields(Fields& field);
  Traits traits() const { return {.indexSlot = 0, .onlyMoves = true}; }
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// The positions at which a bool tensor is true, as int64 [count, rank].
struct NonZero {
  static constexpr std::string_view name = "NonZero";

  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

}  // namespace ferry
