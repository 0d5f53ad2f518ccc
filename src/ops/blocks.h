// Ops that trade the axes after the batch for a larger batch, and back. The batch index is (position in block, batch).
// Exporters wrap them around a convolution to dilate it.
#pragma once

#include "ir/op.h"

namespace ferry {

// Pads with zeros first. Every list has one entry for each blocked axis.
struct SpaceToBatch {
  static constexpr std::string_view name = "SpaceToBatch";
  static constexpr size_t moves = 1;
  Ints block;
  Shape before;
  Shape after;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// Crops last.
struct BatchToSpace {
  static constexpr std::string_view name = "BatchToSpace";
  static constexpr size_t moves = 1;
  Ints block;
  Shape before;
  Shape after;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// Amounts for the axes after the batch, as amounts for all `rank` axes.
Shape afterBatch(const Shape& amounts, int64_t rank);

}  // namespace ferry
