// Ops that read an image at computed positions, with ONNX's meaning. The channels come first.
#pragma once

#include "ops/resampling.h"

namespace ferry {

// GridSample(x[batch, channels, sizes...], grid[batch, positions..., axes]) gives [batch, channels, positions...].
// A position runs from -1 to 1 and lists the last axis first.
struct GridSample {
  enum class Outside : uint8_t { Zeros, Border, Reflection };
  static constexpr std::string_view name = "GridSample";
  Resize::Method method = Resize::Method::Linear;
  Outside outside = Outside::Zeros;
  bool alignsCorners = false;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// RoiAlign(x, regions[count, 4] as x1 y1 x2 y2, images[count]) gives [count, channels, height, width].
struct RoiAlign {
  static constexpr std::string_view name = "RoiAlign";
  int64_t height = 1;
  int64_t width = 1;
  int64_t samples = 0;  // along each axis of a bin; 0 is the bin's size, rounded up
  double scale = 1;
  bool halfPixel = true;  // otherwise nothing is shifted, and a region is at least 1 wide and high
  bool takesMax = false;  // the largest weighted corner of any sample, instead of the samples' mean

  void fields(Fields& field);
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// DeformConv(x, weights, offsets, bias) or DeformConv(x, weights, offsets, bias, mask), with weights as for Conv,
// offsets [batch, offsetGroups * taps * axes, result sizes...] and mask [batch, offsetGroups * taps, result sizes...].
struct DeformConv {
  static constexpr std::string_view name = "DeformConv";
  Window window;
  int64_t groups = 1;
  int64_t offsetGroups = 1;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
