// What spatial ops share: where the channels are, and how a kernel slides over the other axes.
#pragma once

#include "ir/op.h"

namespace ferry {

// The batch is axis 0 in both.
enum class Layout : uint8_t { ChannelsFirst, ChannelsLast };

void layoutField(Fields& field, Layout& layout);
// Nothing for an op that has no layout.
std::optional<Layout> layoutOf(const Op& op);
Op withLayout(const Op& op, Layout layout);

int64_t channelAxis(Layout layout, int64_t rank);
Ints spatialAxes(Layout layout, int64_t rank);
// The permutation that takes a tensor from one layout to the other.
Ints layoutChange(Layout from, Layout to, int64_t rank);
// [batch, channels, sizes...] or [batch, sizes..., channels]
Shape imageShape(Layout layout, const Dim& batch, const Dim& channels, const Shape& sizes);
// The sizes of the spatial axes, of which there must be one to three.
Shape spatialSizes(Layout layout, const Shape& shape);
// Of a convolution's weights, [out, kernel..., in / groups].
Ints kernelOf(const Type& weights);

// Every list has one entry for each spatial axis.
struct Window {
  Ints strides;
  Ints dilations;
  Ints padBefore;
  Ints padAfter;
  // In place of the lists, which are then zero: pad so that the result has ceil(size / stride) elements, with any odd
  // one after. It stays a mode because it holds for every input size.
  bool same = false;

  // Stride 1, no dilation and no padding.
  static Window plain(int64_t spatialRank);

  bool isPadded() const { return same || !allEqual(padBefore, 0) || !allEqual(padAfter, 0); }
  // The padding before and after one spatial axis, with `same` worked out.
  std::pair<Dim, Dim> padding(size_t axis, const Dim& size, int64_t kernel) const;
  // Whether `same` would give the same windows for these spatial sizes.
  bool padsLikeSame(const Shape& sizes, const Ints& kernel) const;
  bool isDilated() const { return !allEqual(dilations, 1); }
  bool isStrided() const { return !allEqual(strides, 1); }
  // The distance that a kernel covers along one axis.
  int64_t reach(size_t axis, int64_t kernel) const { return ((kernel - 1) * dilations[axis]) + 1; }
  // The number of windows along one axis; see Pool for `roundsUp`.
  Dim count(size_t axis, const Dim& size, int64_t kernel, bool roundsUp = false) const;

  // An error unless the lists suit the kernel and hold sensible numbers.
  void check(const Ints& kernel, bool allowsNegativePadding = false) const;
  void fields(Fields& field);
};

}  // namespace ferry
