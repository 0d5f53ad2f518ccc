// Ops that change an image's resolution.
#pragma once

#include "ops/attributes/window.h"

namespace ferry {

// ONNX's Resize, along whichever axes change; the attributes mean what they do there.
struct Resize {
  enum class Method : uint8_t { Nearest, Linear, Cubic };
  enum class Coordinates : uint8_t {
    HalfPixel,
    Asymmetric,
    AlignCorners,
    PytorchHalfPixel,
    HalfPixelSymmetric,
    TfHalfPixelForNearest,
    CropAndResize
  };
  enum class Rounding : uint8_t { HalfDown, HalfUp, Floor, Ceil };
  static constexpr std::string_view name = "Resize";
  Shape shape;                 // the result's
  std::vector<double> scales;  // one for each axis, or none to take them from the sizes
  Method method = Method::Nearest;
  Coordinates coordinates = Coordinates::HalfPixel;
  Rounding rounding = Rounding::HalfDown;
  double cubicCoefficient = -0.75;
  bool excludesOutside = false;
  bool antialias = false;
  std::vector<double> cropBegin;  // with CropAndResize: for each axis, the region's start and length, as shares
  std::vector<double> cropLength;
  double outsideValue = 0;
  // Positions are multiplied by size / result size, as in TensorFlow, instead of divided by its inverse. They differ
  // only in float32's last place, but that decides which of two equally near elements Nearest takes.
  bool multiplies = false;

  Ints resizedAxes(const Shape& operand) const;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  std::optional<Alignment> alignment(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

void methodField(Fields& field, Resize::Method& method);

// Of rank 4. The channel index is (row in block, column in block, channel), or with `channelMajor`, as in
// PixelShuffle, (channel, row in block, column in block).
struct DepthToSpace {
  static constexpr std::string_view name = "DepthToSpace";
  static constexpr size_t moves = 1;
  Layout layout = Layout::ChannelsFirst;
  int64_t block = 1;
  bool channelMajor = false;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// The inverse of DepthToSpace without `channelMajor`.
struct SpaceToDepth {
  static constexpr std::string_view name = "SpaceToDepth";
  static constexpr size_t moves = 1;
  Layout layout = Layout::ChannelsFirst;
  int64_t block = 1;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
