#include "formats/onnx/read/windows.h"

namespace ferry::onnx {

AutoPad autoPadOf(const Reading& n) {
  return n.choice<AutoPad>("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window listedWindow(const Reading& n, const Ints& kernel) {
  const auto rank = std::ssize(kernel);
  Window window = Window::plain(rank);
  window.strides = n.ints("strides", window.strides);
  window.dilations = n.ints("dilations", window.dilations);
  if (const Ints pads = n.ints("pads"); !pads.empty() && autoPadOf(n) == AutoPad::NotSet) {
    if (std::ssize(pads) != 2 * rank) invalid("its pads ", pads, " do not suit the kernel ", kernel);
    window.padBefore.assign(pads.begin(), pads.begin() + rank);
    window.padAfter.assign(pads.begin() + rank, pads.end());
  }
  window.check(kernel);
  return window;
}

Window windowOf(const Reading& n, const Shape& input, const Ints& kernel, bool isPool) {
  const Shape sizes = spatialSizes(Layout::ChannelsFirst, input);
  if (sizes.size() != kernel.size()) invalid("its kernel ", kernel, " does not suit an input of shape ", input);
  Window window = listedWindow(n, kernel);
  const AutoPad mode = autoPadOf(n);
  if (!isSame(mode)) return window;
  Window automatic = window;
  automatic.same = true;
  // ONNX Runtime pads a dilated pool as if it were not dilated, which gives fewer results than the standard says.
  if (isPool) automatic.dilations.assign(kernel.size(), 1);
  if (mode == AutoPad::SameUpper && automatic.dilations == window.dilations) return automatic;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    auto [before, after] = automatic.padding(axis, sizes[axis], kernel[axis]);
    if (mode == AutoPad::SameLower) std::swap(before, after);
    window.padBefore[axis] = before.value();
    window.padAfter[axis] = after.value();
  }
  return window;
}

Expr withoutSkippedStart(const Reading& n, const Expr& x, const Ints& kernel, bool isPool) {
  const AutoPad mode = autoPadOf(n);
  if (!isSame(mode)) return x;
  const Ints strides = listedWindow(n, kernel).strides;
  // It skips half of the elements that no window reads, rounded down after taking this many off.
  const int64_t spared = (mode == AutoPad::SameLower ? 1 : 0) + (isPool ? 0 : 1);
  Shape cuts(x->rank());
  for (int64_t i = 0; i < std::ssize(kernel); ++i) {
    const Dim unread = floorMod(x->dim(i + 2) - 1, strides[i]) + 1 - kernel[i];
    cuts[i + 2] = -floorDiv(max(unread - spared, 0), 2);
  }
  return x.pad(cuts, Shape(x->rank()));
}

}  // namespace ferry::onnx
