// The attributes that ONNX's convolutions and pools share.
#pragma once

#include "formats/onnx/read/reading.h"
#include "ops/formulas/layers.h"

namespace ferry::onnx {

enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };
AutoPad autoPadOf(const Reading& n);
inline bool isSame(AutoPad mode) { return mode == AutoPad::SameUpper || mode == AutoPad::SameLower; }

// Strides, dilations and pads as they are listed, without auto_pad.
Window listedWindow(const Reading& n, const Ints& kernel);
// With auto_pad too, for an input whose channels come first.
Window windowOf(const Reading& n, const Shape& input, const Ints& kernel, bool isPool = false);

// The input without the leading elements that ONNX Runtime skips. Where a stride is so much longer than the kernel that
// SAME would need negative padding, it crops instead of padding with nothing.
Expr withoutSkippedStart(const Reading& n, const Expr& x, const Ints& kernel, bool isPool = false);

}  // namespace ferry::onnx
