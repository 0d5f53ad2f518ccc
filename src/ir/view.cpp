#include "ir/view.h"

#include <algorithm>
#include <utility>

namespace ferry {

Extent extentOf(const Ints& shape, const View& view) {
  Extent extent{view.offset, view.offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t reach = std::max<int64_t>(shape[axis] - 1, 0) * view.strides[axis];
    (reach < 0 ? extent.first : extent.last) += reach;
  }
  return extent;
}

std::optional<View> mergeViews(const Ints& innerShape, const View& inner, const Ints& outerShape, const View& outer) {
  if (contains(innerShape, 0)) return std::nullopt;
  const Ints dense = denseStrides(innerShape);
  View merged{Ints(outerShape.size(), 0), inner.offset};
  Ints pending = outer.strides;
  for (size_t axis = 0; axis < innerShape.size(); ++axis) {
    if (innerShape[axis] == 1) continue;
    // Each outer axis must step along one inner axis, and together they must stay within it.
    View along{Ints(outerShape.size(), 0), outer.offset / dense[axis] % innerShape[axis]};
    for (size_t i = 0; i < outerShape.size(); ++i) {
      if (outerShape[i] == 1 || pending[i] == 0 || pending[i] % dense[axis] != 0) continue;
      along.strides[i] = pending[i] / dense[axis];
      merged.strides[i] = along.strides[i] * inner.strides[axis];
      pending[i] = 0;
    }
    const Extent extent = extentOf(outerShape, along);
    if (extent.first < 0 || extent.last >= innerShape[axis]) return std::nullopt;
    merged.offset += along.offset * inner.strides[axis];
  }
  return merged;
}

std::optional<Element> elementThrough(const Element& element, const Ints& sourceShape, const Ints& shape,
                                      const View& view) {
  if (!element.isPerAxis()) return element;
  const Quantization& source = *element.quantization;
  const int64_t run = denseStrides(sourceShape)[source.axis];
  const int64_t period = run * sourceShape[source.axis];
  if (period == 0 || contains(shape, 0)) return std::nullopt;

  // Axes that step by whole periods never change the channel. One of the others may; the rest must stay within a run.
  View others = view;
  for (int64_t& stride : others.strides)
    if (stride % period == 0) stride = 0;
  const auto reach = [&](int64_t axis) { return std::abs(others.strides[axis]) * (shape[axis] - 1); };
  const Ints axes = sequence(0, std::ssize(shape));
  const int64_t axis = axes.empty() ? 0 : std::ranges::max(axes, {}, reach);
  const int64_t step = axes.empty() ? 0 : std::exchange(others.strides[axis], 0);
  const Extent extent = extentOf(shape, others);

  Ints channels;
  for (int64_t index = 0; index < (step == 0 ? 1 : shape[axis]); ++index) {
    const int64_t first = (extent.first + (index * step)) / run;
    if (first != (extent.last + (index * step)) / run) return std::nullopt;
    channels.push_back(first % sourceShape[source.axis]);
  }
  if (allEqual(channels, channels[0])) channels.resize(1);
  return Element(element.dtype,
                 {permuted(source.scales, channels), permuted(source.zeroPoints, channels), axis, source.bits});
}

}  // namespace ferry
