// Layers that change an image's resolution, or read it at other positions.
#include "ops/sampling.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "formats/ncnn/read/expressions.h"
#include "formats/ncnn/read/reading.h"

namespace ferry::ncnn {
namespace {

// The height and the width of the result.
Shape resizedSizes(const Reading& n, const Expr& x) {
  const Shape computed = evaluatedSizes(n, "size_expr");
  Shape given{n.integer("output_height", 0), n.integer("output_width", 0)};
  const double down = n.real("height_scale", 1);
  const double across = n.real("width_scale", 1);
  if (n.flag("dynamic_target_size") && computed.empty()) return {sizeNamed(n[1], 'h'), sizeNamed(n[1], 'w')};
  if (!computed.empty()) return {computed.size() > 1 ? computed[1] : x->dim(-2), computed[0]};
  if (given[0] != 0 && given[1] != 0) return given;
  return {scaledSize(x->dim(-2), down), scaledSize(x->dim(-1), across)};
}

// A vector fills one plane with each element, and a matrix is resized along its rows only.
Expr interp(const Reading& n) {
  if (n[0]->rank() > 4) invalid("it takes a Mat of 3 axes at most");
  const Expr x = n[0]->rank() == 2 ? n[0].unsqueeze({2, 3}) : n[0];
  const int64_t rank = x->rank();
  Shape sizes = resizedSizes(n, x);
  if (rank == 3) sizes[0] = x->dim(1);
  const Sampling sampling = n.member("resize_type", Sampling::Cubic, Sampling::Nearest);
  const bool alignsCorners = n.flag("align_corner");
  Resize op{.shape = joined(part(x->shape(), 0, rank - 2), sizes)};
  if (n[0]->rank() == 2) return x.broadcast(op.shape);

  // Without sizes among its parameters it steps by the scales. For the nearest element it does so even where another
  // blob gives the sizes.
  const bool isNearest = sampling == Sampling::Nearest;
  const std::vector scales{rank == 3 ? 1 : n.real("height_scale", 1), n.real("width_scale", 1)};
  const auto isImplied = [&](int64_t i) {
    return scales[i] == std::floor(scales[i]) && scaledSize(x->dim(i - 2), scales[i]) == sizes[i];
  };
  const bool hasSizes = n.flag("output_width") || n.has("size_expr") || (!isNearest && n.flag("dynamic_target_size"));
  if (!hasSizes && (!isImplied(0) || !isImplied(1))) op.scales = joined(std::vector<double>(rank - 2, 1), scales);
  if (isNearest) {
    op.coordinates = Resize::Coordinates::Asymmetric;
    op.rounding = Resize::Rounding::Floor;
    op.multiplies = op.scales.empty();
  } else {
    op.method = sampling == Sampling::Linear ? Resize::Method::Linear : Resize::Method::Cubic;
    op.coordinates = alignsCorners ? Resize::Coordinates::AlignCorners : Resize::Coordinates::HalfPixel;
  }
  return x.apply(op);
}

Expr pixelShuffle(const Reading& n) {
  return withRank(n[0], 4).apply(
      DepthToSpace{.block = n.integer("upscale_factor", 1), .channelMajor = !n.flag("mode")});
}

// It drops the rows and columns that fill no block.
Expr reorg(const Reading& n) {
  const Expr x = withRank(n[0], 4);
  const int64_t block = n.within("stride", 1, INT16_MAX);
  const Dim height = floorDiv(x->dim(2), block);
  const Dim width = floorDiv(x->dim(3), block);
  const Expr whole = x.narrow(2, 0, height * block).narrow(3, 0, width * block);
  if (n.flag("mode")) return whole.apply(SpaceToDepth{.block = block});
  const Expr blocks = whole.reshape({x->dim(0), x->dim(1), height, block, width, block});
  return blocks.transpose({0, 1, 3, 5, 2, 4}).reshape({x->dim(0), x->dim(1) * (block * block), height, width});
}

Expr gridSample(const Reading& n) {
  using enum Resize::Method;
  constexpr std::array methods{Linear, Nearest, Cubic};
  const GridSample op{.method = methods.at(n.within("sample_type", 1, 3) - 1),
                      .outside = static_cast<GridSample::Outside>(n.within("padding_mode", 1, 3) - 1),
                      .alignsCorners = n.flag("align_corner")};
  if (n.inputCount() != 2) invalid("it has ", n.inputCount(), " inputs");
  const Values both = n.sameBatch();
  const Expr x(n.b, both[0]);
  Expr grid(n.b, both[1]);
  if (n.flag("permute_fusion")) grid = grid.transpose(movingAxis(grid->rank(), 1, grid->rank() - 1));
  return x.cast(DType::Float32).apply(op, {grid}).cast(x->dtype());
}

}  // namespace

std::vector<LayerType> samplingLayers() {
  return {{"GridSample", gridSample}, {"Interp", interp}, {"PixelShuffle", pixelShuffle}, {"Reorg", reorg}};
}

}  // namespace ferry::ncnn
