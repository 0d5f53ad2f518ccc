// Runs an op that has an alignment on operands whose axes are reordered, merged, dropped or added.
#pragma once

#include "ir/builder.h"

namespace ferry {

class Regrouping {
 public:
  // Nothing if the op has no alignment, or if an operand's scales run along an axis.
  static std::optional<Regrouping> of(const Node& node);

  // The highest rank among the aligned operands and the results.
  int64_t rank() const { return std::ssize(shapes_[0]); }
  const Ints& acting() const { return alignment_.acting; }

  // Each axis in a group of its own.
  std::vector<Ints> singleAxes() const;
  // Whether the op can do without the axis.
  bool isUnit(int64_t axis) const;
  // Whether the op treats two axes so alike that they can be one.
  bool canMerge(int64_t a, int64_t b) const;

  // New axis j stands for the old axes groups[j], which stay in order. Gives the node's results in their old shapes.
  Values regrouped(Builder& b, const std::vector<Ints>& groups) const;
  Values reordered(Builder& b, const Ints& permutation) const;

 private:
  Regrouping(const Node& node, Alignment alignment);
  std::span<Value* const> alignedInputs() const;

  const Node* node_;
  Alignment alignment_;
  std::vector<Shape> shapes_;  // of the aligned operands, and last the one that they span, all of one rank
};

// The sizes of the merged axes.
Shape groupedShape(const Shape& shape, const std::vector<Ints>& groups);

// A Slice, Pad, Tile, Broadcast or Reduce as two, of which the first acts on one axis only. Declines if that is so
// already.
Values oneAxisFirst(Builder& b, const Node& node);

}  // namespace ferry
