// Pools, resizing and the other ops on images. Their channels are last if the tensor's format is NHWC.
#include <algorithm>
#include <cmath>

#include "formats/mnn/read/reading.h"
#include "formats/mnn/windows.h"
#include "ops/blocks.h"
#include "ops/resampling.h"
#include "ops/sampling.h"

namespace ferry::mnn {
namespace {

using fb::Kind;

bool takesMax(const Reading& n) { return n.enumerated<fb::PoolMode>("mode") == fb::PoolMode::Max; }

Expr pooledWhole(const Reading& n) {
  return n[0].reduce(takesMax(n) ? Reduce::Max : Reduce::Mean, spatialAxes(n.layout(), n[0]->rank()));
}

// A list of two pads only adds to the height's size, and the windows still start at pad_y.
Window poolWindow(const Reading& n, fb::PadMode mode) {
  const Ints even{n.integer("pad_y"), n.integer("pad_x")};
  const Ints pads = n.ints("pads", joined(even, even));
  Window window = Window::plain(2);
  window.strides = {n.integer("stride_y"), n.integer("stride_x")};
  window.same = mode == fb::PadMode::Same;
  if (mode != fb::PadMode::Explicit && !allEqual(pads, 0)) unsupported("it has pads in a mode that has its own");
  if (pads.size() != 2 && pads.size() != 4) invalid("it has ", pads.size(), " pads");
  window.padBefore = pads.size() == 4 ? Ints{pads[0], pads[1]} : even;
  window.padAfter = pads.size() == 4 ? Ints{pads[2], pads[3]} : Ints{pads[0] + pads[1] - even[0], -even[1]};
  return window;
}

Expr pooledInWindows(const Reading& n) {
  const auto mode = n.enumerated<fb::PadMode>("pad_mode");
  const auto counting = n.enumerated<fb::Counting>("counting");
  const bool isExplicit = mode == fb::PadMode::Explicit;
  Pool op{takesMax(n) ? Pool::Max : Pool::Average,
          n.layout(),
          {n.integer("kernel_y"), n.integer("kernel_x")},
          poolWindow(n, mode),
          isExplicit && n.flag("rounds_up")};
  op.countsPadding =
      op.kind == Pool::Average && op.window.isPadded() &&
      (counting == fb::Counting::Default ? isExplicit && !n.has("pads") : counting == fb::Counting::WithPadding);
  op.window.check(op.kernel);
  const Shape sizes = spatialSizes(op.layout, n[0]->shape());
  for (size_t axis = 0; axis < 2 && !op.window.same; ++axis) {
    const Dim room = sizes[axis] + op.window.padBefore[axis] + op.window.padAfter[axis];
    op.kernel[axis] = std::min(op.kernel[axis], room.upperBound());
  }
  if (op.countsPadding && (op.window.same || op.window.padBefore != op.window.padAfter))
    unsupported("the runtime counts its uneven padding as if it were even");
  if (mayPoolPastEnd(op, sizes)) unsupported("its last window may lie wholly in the padding");
  return n[0].apply(op);
}

Expr readPool(const Reading& n) { return n.flag("global") ? pooledWhole(n) : onImage<pooledInWindows>(n); }

Expr readPool3D(const Reading& n) {
  if (n.flag("global")) return pooledWhole(n);
  const auto mode = n.enumerated<fb::PadMode>("pad_mode");
  const Ints pads = n.ints("pads", Ints(3));
  if (mode == fb::PadMode::Same || pads.size() < 3 || !allEqual(pads, 0)) unsupported("we do not read it with padding");
  Window window = Window::plain(3);
  window.strides = n.ints("strides");
  return n[0].apply(Pool{takesMax(n) ? Pool::Max : Pool::Average, n.layout(), n.ints("kernel"), window});
}

Dim scaledSize(Builder& b, const Dim& size, double scale) {
  if (!(scale > 0 && scale < INT32_MAX)) invalid("it has the scale ", scale);
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  return b.readSizes((sizeScalar(b, size, DType::Float32) * scale).cast(DType::Int32)).at(0);
}

Resize resizeBy(const Reading& n, double heightScale, double widthScale) {
  Resize op{.shape = n[0]->shape()};
  const Ints axes = spatialAxes(n.layout(), n[0]->rank());
  if (axes.size() != 2) unsupported("its input has ", n[0]->rank(), " axes, not four");
  op.shape[axes[0]] = scaledSize(n.b, op.shape[axes[0]], heightScale);
  op.shape[axes[1]] = scaledSize(n.b, op.shape[axes[1]], widthScale);
  return op;
}

// The second input holds a size or a scale for every axis, or else the height and the width.
Resize resizeOf(const Reading& n) {
  const Expr x = n[0];
  if (!n.has(1) && (n.integer("height") == 0 || n.integer("width") == 0))
    return resizeBy(n, n.real("height_scale"), n.real("width_scale"));
  Resize op{.shape = x->shape()};
  if (n.has(1) && isFloat(n[1]->dtype())) {
    op.scales = n.reals(1);
    if (op.scales.size() != op.shape.size()) invalid("it has ", op.scales.size(), " scales for ", x->rank(), " axes");
    for (size_t axis = 0; axis < op.shape.size(); ++axis)
      op.shape[axis] = scaledSize(n.b, op.shape[axis], op.scales[axis]);
    return op;
  }
  const Shape sizes = n.has(1) ? n.extents(1) : Shape{n.integer("height"), n.integer("width")};
  if (sizes.size() != op.shape.size() && (sizes.size() != 2 || x->rank() != 4))
    invalid("it has ", sizes.size(), " sizes for ", x->rank(), " axes");
  op.shape = sizes.size() == op.shape.size()
                 ? sizes
                 : imageShape(n.layout(), x->dim(0), x->dim(channelAxis(n.layout(), 4)), sizes);
  return op;
}

Resize::Coordinates coordinatesOf(const Reading& n, bool roundsDown) {
  using enum Resize::Coordinates;
  switch (n.enumerated<fb::Coordinates>("coordinates")) {
    case fb::Coordinates::NotSet:
      if (n.flag("half_pixel") && !roundsDown) return HalfPixel;
      return n.flag("aligns_corners") ? AlignCorners : Asymmetric;
    case fb::Coordinates::AlignCorners: return AlignCorners;
    case fb::Coordinates::HalfPixel: return HalfPixel;
    case fb::Coordinates::PytorchHalfPixel: return PytorchHalfPixel;
    case fb::Coordinates::Asymmetric: return Asymmetric;
    case fb::Coordinates::TensorFlowHalfPixel: return TfHalfPixelForNearest;
    default: unsupported("the runtime lacks its coordinate mode");
  }
}

Expr readInterp(const Reading& n) {
  Resize op = resizeOf(n);
  const auto method = n.enumerated<fb::Interpolation>("method");
  switch (method) {
    case fb::Interpolation::Nearest: op.rounding = Resize::Rounding::Floor; break;
    case fb::Interpolation::NearestRounded: break;
    case fb::Interpolation::Linear: op.method = Resize::Method::Linear; break;
    case fb::Interpolation::Cubic: op.method = Resize::Method::Cubic; break;
    default: invalid("its method is unknown");
  }
  op.coordinates = coordinatesOf(n, method == fb::Interpolation::Nearest);
  // Aligning the corners ignores the scales, but the older flag for it gives way to them.
  if (op.coordinates == Resize::Coordinates::AlignCorners && n.has("coordinates")) op.scales.clear();
  if (op.coordinates == Resize::Coordinates::AlignCorners && !op.scales.empty())
    op.coordinates = Resize::Coordinates::Asymmetric;
  op.multiplies = op.scales.empty();
  if (misplacesCubicSamples(op, n[0]->shape()))
    unsupported("the runtime moves the first samples of a cubic enlargement from half-pixel coordinates");
  return n[0].apply(op);
}

Expr readResize(const Reading& n) {
  Resize op = resizeBy(n, n.real("height_scale"), n.real("width_scale"));
  op.method = Resize::Method::Linear;
  op.coordinates = Resize::Coordinates::Asymmetric;
  return n[0].apply(op);
}

Expr readGridSample(const Reading& n) {
  if (n.layout() != Layout::ChannelsFirst) unsupported("its channels are last");
  if (n.enumerated<fb::Sampling>("method") != fb::Sampling::Linear) unsupported("we read it only as bilinear");
  const auto outside = n.choice<GridSample::Outside>("outside", {"Zeros", "Border"});
  return n[0].apply(GridSample{Resize::Method::Linear, outside, n.flag("aligns_corners")}, {n[1]});
}

Expr readDepthToSpace(const Reading& n) {
  return n[0].apply(DepthToSpace{n.layout(), n.integer("block"), n.flag("channel_major")});
}

template <class Blocks>
Expr readBlocks(const Reading& n) {
  Blocks op{n.ints(1)};
  const Shape margins = n.sizes(2);
  for (size_t i = 0; i < margins.size(); ++i) (i % 2 == 0 ? op.before : op.after).push_back(margins[i]);
  const bool isAlike = op.block.size() == 2 && op.before.size() == 2 && op.block[0] == op.block[1] && op.block[0] > 0 &&
                       op.before[0] == op.before[1] && floorMod(op.before[0], op.block[0]) == 0;
  if (!isAlike && op.before != Shape(op.before.size(), 0))
    unsupported("the runtime misplaces its columns, unless both leading margins are the same whole number of blocks");
  const Ints toLast = layoutChange(n.layout(), Layout::ChannelsLast, n[0]->rank());
  return n[0].transpose(toLast).apply(op).transpose(inverse(toLast));
}

}  // namespace

std::vector<Respelling> imageRespellings() {
  return {
      {Kind::BatchToSpaceND, readBlocks<BatchToSpace>},
      {Kind::DepthToSpace, readDepthToSpace},
      {Kind::GridSample, readGridSample},
      {Kind::Interp, readInterp},
      {Kind::Pooling, readPool},
      {Kind::Pooling3D, readPool3D},
      {Kind::Resize, readResize},
      {Kind::SpaceToBatchND, readBlocks<SpaceToBatch>},
      {Kind::SpaceToDepth, [](const Reading& n) { return n[0].apply(SpaceToDepth{n.layout(), n.integer("block")}); }}};
}

}  // namespace ferry::mnn
