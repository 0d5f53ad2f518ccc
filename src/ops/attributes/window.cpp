#include "ops/attributes/window.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"

namespace ferry {
namespace {

constexpr std::array<std::string_view, 2> layoutNames{"channelsFirst", "channelsLast"};

void checkEntries(std::string_view what, const Ints& entries, size_t count, int64_t lowest) {
  const auto isInRange = [&](int64_t entry) { return entry >= lowest && entry <= std::numeric_limits<int32_t>::max(); };
  if (entries.size() != count) invalid("its ", what, " ", entries, " do not suit ", count, " spatial axes");
  if (!std::ranges::all_of(entries, isInRange)) invalid("its ", what, " ", entries, " are out of range");
}

}  // namespace

void layoutField(Fields& field, Layout& layout) { field("layout", layout, layoutNames); }

std::optional<Layout> layoutOf(const Op& op) {
  for (const Field& field : op.fields())
    if (field.choices.data() == layoutNames.data()) return field.as<Layout>();
  return std::nullopt;
}

Op withLayout(const Op& op, Layout layout) {
  return op.edited([&](const Field& field) {
    if (field.choices.data() == layoutNames.data()) field.as<Layout>() = layout;
  });
}

int64_t channelAxis(Layout layout, int64_t rank) { return layout == Layout::ChannelsFirst ? 1 : rank - 1; }

Ints spatialAxes(Layout layout, int64_t rank) {
  return layout == Layout::ChannelsFirst ? sequence(2, rank) : sequence(1, rank - 1);
}

Ints layoutChange(Layout from, Layout to, int64_t rank) {
  return movingAxis(rank, channelAxis(from, rank), channelAxis(to, rank));
}

Shape imageShape(Layout layout, const Dim& batch, const Dim& channels, const Shape& sizes) {
  return layout == Layout::ChannelsFirst ? joined({batch, channels}, sizes)
                                         : joined(joined({batch}, sizes), {channels});
}

Shape spatialSizes(Layout layout, const Shape& shape) {
  if (shape.size() < 3) invalid("its input, of shape ", shape, ", lacks a batch, channel or spatial axis");
  if (shape.size() > 5) unsupported("its input, of shape ", shape, ", has more than three spatial axes");
  return permuted(shape, spatialAxes(layout, std::ssize(shape)));
}

Ints kernelOf(const Type& weights) { return fixedSizes(part(weights.shape(), 1, weights.rank() - 1)); }

Window Window::plain(int64_t spatialRank) {
  const Ints ones(std::max<int64_t>(spatialRank, 0), 1);
  const Ints zeros(ones.size(), 0);
  return {ones, ones, zeros, zeros};
}

std::pair<Dim, Dim> Window::padding(size_t axis, const Dim& size, int64_t kernel) const {
  if (!same) return {padBefore[axis], padAfter[axis]};
  const int64_t most = reach(axis, kernel) - 1;
  const int64_t least = std::max<int64_t>(most + 1 - strides[axis], 0);
  const Dim needed = most - floorMod(size - 1, strides[axis]);
  const Dim total = least == most ? most : max(needed, least);
  const Dim before = least / 2 == most / 2 ? most / 2 : floorDiv(total, 2);
  return {before, max(total - before, 0)};
}

bool Window::padsLikeSame(const Shape& sizes, const Ints& kernel) const {
  Window automatic = *this;
  automatic.same = true;
  for (size_t axis = 0; axis < sizes.size() && !same; ++axis) {
    if (automatic.padding(axis, sizes[axis], kernel[axis]).first != padBefore[axis]) return false;
    if (automatic.count(axis, sizes[axis], kernel[axis]) != count(axis, sizes[axis], kernel[axis])) return false;
  }
  return true;
}

Dim Window::count(size_t axis, const Dim& size, int64_t kernel, bool roundsUp) const {
  const int64_t stride = strides[axis];
  if (same) return ceilDiv(size, stride);
  const Dim beyond = Dim(padAfter[axis]) - reach(axis, kernel) + stride;
  const Dim windows = roundsUp ? ceilDiv(size + padBefore[axis] + min(beyond, 0), stride)
                               : floorDiv(size + padBefore[axis] + beyond, stride);
  if (windows.upperBound() < (size == 0 ? 0 : 1))
    invalid("its kernel covers ", reach(axis, kernel), " elements of an axis that has ", size);
  return windows;
}

void Window::check(const Ints& kernel, bool allowsNegativePadding) const {
  const int64_t leastPadding = allowsNegativePadding ? std::numeric_limits<int32_t>::min() : 0;
  checkEntries("kernel sizes", kernel, kernel.size(), 1);
  checkEntries("strides", strides, kernel.size(), 1);
  checkEntries("dilations", dilations, kernel.size(), 1);
  checkEntries("pads", padBefore, kernel.size(), leastPadding);
  checkEntries("pads", padAfter, kernel.size(), leastPadding);
}

void Window::fields(Fields& field) {
  field("strides", strides);
  field("dilations", dilations);
  field("padBefore", padBefore);
  field("padAfter", padAfter);
  field("same", same);
}

}  // namespace ferry
