#include "ops/resampling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/formulas/interpolation.h"

namespace ferry {
namespace {

struct Image {
  Image(const Type& type, Layout layout, int64_t block) {
    checkRank("input", type, 4);
    if (block < 1 || block > INT32_MAX) invalid("its block size ", block, " is out of range");
    const Shape sizes = spatialSizes(layout, type.shape());
    batch = type.dim(0);
    channels = type.dim(channelAxis(layout, 4));
    height = sizes[0];
    width = sizes[1];
  }

  Dim batch, channels, height, width;
};

Value* rearranged(const Expr& x, const Shape& split, const Ints& order, const Type& result) {
  return x.apply(Reshape{split}).transpose(order).apply(Reshape{result.shape()});
}

}  // namespace

void methodField(Fields& field, Resize::Method& method) {
  static constexpr std::array<std::string_view, 3> methods{"nearest", "linear", "cubic"};
  field("method", method, methods);
}

Ints Resize::resizedAxes(const Shape& operand) const {
  Ints axes = sequence(0, std::ssize(shape));
  std::erase_if(axes, [&](int64_t axis) {
    const bool isWhole = coordinates != Coordinates::CropAndResize || (cropBegin[axis] == 0 && cropLength[axis] == 1);
    return shape[axis] == operand[axis] && (scales.empty() || scales[axis] == 1) && isWhole;
  });
  return axes;
}

void Resize::fields(Fields& field) {
  static constexpr std::array<std::string_view, 7> mappings{
      "halfPixel",    "asymmetric", "alignCorners", "pytorchHalfPixel", "halfPixelSymmetric", "tfHalfPixelForNearest",
      "cropAndResize"};
  static constexpr std::array<std::string_view, 4> roundings{"halfDown", "halfUp", "floor", "ceil"};
  field("shape", shape, Role::Extents);
  field("scales", scales, Role::Extents);
  methodField(field, method);
  field("coordinates", coordinates, mappings);
  field("rounding", rounding, roundings);
  field("cubicCoefficient", cubicCoefficient);
  field("excludesOutside", excludesOutside);
  field("antialias", antialias);
  field("cropBegin", cropBegin, Role::Offsets);
  field("cropLength", cropLength, Role::Extents);
  field("outsideValue", outsideValue);
  field("multiplies", multiplies);
}

Type Resize::infer(Operands operands) const {
  checkAlike(operands, 1, 1);
  const Type& x = operands[0];
  checkRank("input", x, std::ssize(shape));
  if (!scales.empty() && scales.size() != shape.size())
    invalid("it has ", scales.size(), " scales for rank ", x.rank());
  if (!std::ranges::all_of(scales, [](double scale) { return scale > 0 && std::isfinite(scale); }))
    invalid("its scales ", scales, " are not all positive");
  if (coordinates == Coordinates::CropAndResize &&
      (cropBegin.size() != shape.size() || cropLength.size() != shape.size()))
    invalid("its region does not suit rank ", x.rank());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis].upperBound() < 0 || (x.shape()[axis] == 0 && shape[axis].lowerBound() > 0))
      invalid("the shape ", x.shape(), " cannot be resized to ", shape);
  return x.withShape(shape);
}

std::optional<Alignment> Resize::alignment(Operands operands) const {
  return Alignment{resizedAxes(operands[0].shape())};
}

Value* Resize::decompose(Builder& b, const Values& inputs) const { return resizedByGathers({b, inputs[0]}, *this); }

void DepthToSpace::fields(Fields& field) {
  layoutField(field, layout);
  field("block", block);
  field("channelMajor", channelMajor);
}

Type DepthToSpace::infer(Operands operands) const {
  const Image x(operands[0], layout, block);
  const Dim channels = dividedExactly(x.channels, block * block);
  return operands[0].withShape(imageShape(layout, x.batch, channels, {x.height * block, x.width * block}));
}

Value* DepthToSpace::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const auto [batch, depth, height, width] = Image(x->type(), layout, block);
  const Dim channels = floorDiv(depth, block * block);
  const Type result = infer(typesOf(inputs));
  if (layout == Layout::ChannelsFirst)
    return channelMajor ? rearranged(x, {batch * channels, block, block, height, width}, {0, 3, 1, 4, 2}, result)
                        : rearranged(x, {batch, block, block, channels, height, width}, {0, 3, 4, 1, 5, 2}, result);
  return channelMajor ? rearranged(x, {batch * height, width, channels, block, block}, {0, 3, 1, 4, 2}, result)
                      : rearranged(x, {batch * height, width, block, channels * block}, {0, 2, 1, 3}, result);
}

void SpaceToDepth::fields(Fields& field) {
  layoutField(field, layout);
  field("block", block);
}

Type SpaceToDepth::infer(Operands operands) const {
  const Image x(operands[0], layout, block);
  const Shape sizes{dividedExactly(x.height, block), dividedExactly(x.width, block)};
  return operands[0].withShape(imageShape(layout, x.batch, x.channels * block * block, sizes));
}

Value* SpaceToDepth::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const auto [batch, channels, height, width] = Image(x->type(), layout, block);
  const Dim rows = floorDiv(height, block);
  const Dim columns = floorDiv(width, block);
  const Type result = infer(typesOf(inputs));
  if (layout == Layout::ChannelsFirst)
    return rearranged(x, {batch, channels, rows, block, columns, block}, {0, 3, 5, 1, 2, 4}, result);
  return rearranged(x, {batch * rows, block, columns, channels * block}, {0, 2, 1, 3}, result);
}

std::vector<Op> resamplingOps() { return {Resize(), DepthToSpace(), SpaceToDepth()}; }

}  // namespace ferry
