#include "formats/mnn/windows.h"

#include <algorithm>

namespace ferry::mnn {

bool mayPoolPastEnd(const Pool& pool, const Shape& sizes) {
  const Window& window = pool.window;
  for (size_t axis = 0; axis < sizes.size() && pool.roundsUp && !window.same; ++axis) {
    const int64_t stride = window.strides[axis];
    if (window.padAfter[axis] + stride <= pool.kernel[axis]) continue;
    const Dim end = sizes[axis] + window.padBefore[axis];
    const Dim lastStart = ceilDiv(end + window.padAfter[axis] - pool.kernel[axis], stride) * stride;
    if (!provablyAtMost(lastStart + 1, end)) return true;
  }
  return false;
}

bool maySkipStart(const Window& window, const Ints& kernel, const Shape& sizes) {
  for (size_t axis = 0; axis < sizes.size() && window.same; ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t reach = window.reach(axis, kernel[axis]);
    const int64_t lastStretch = sizes[axis].isStatic() ? ((sizes[axis].value() - 1) % stride) + 1 : stride;
    // It halves the negative padding, which comes to nothing only for one element.
    if (lastStretch - reach > 1) return true;
  }
  return false;
}

bool misplacesCubicSamples(const Resize& resize, const Shape& operand) {
  const bool isCentred = resize.coordinates == Resize::Coordinates::HalfPixel ||
                         resize.coordinates == Resize::Coordinates::PytorchHalfPixel;
  return resize.method == Resize::Method::Cubic && isCentred &&
         !std::ranges::equal(resize.shape, operand, provablyAtMost);
}

}  // namespace ferry::mnn
