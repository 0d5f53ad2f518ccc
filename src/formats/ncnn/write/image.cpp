// Ops that change an image's resolution, or read it at other positions.
#include <algorithm>

#include "formats/ncnn/write/spelling.h"
#include "ops/resampling.h"
#include "ops/sampling.h"

namespace ferry::ncnn {
namespace {

Mat imageOf(const Value* image) { return batchOf(image->dim(0), part(image->shape(), 1, image->rank())); }

// Nothing for what Interp would get wrong.
std::optional<Sampling> samplingOf(const Resize& op, const Shape& shape, const Ints& axes) {
  using enum Resize::Coordinates;
  if (op.coordinates == CropAndResize) return std::nullopt;
  if (std::ranges::all_of(axes, [&](int64_t axis) { return shape[axis] == 1; })) return Sampling::Nearest;
  if (!op.scales.empty() || op.antialias) return std::nullopt;
  if (op.method == Resize::Method::Nearest) {
    const bool fits = op.coordinates == Asymmetric && op.rounding == Resize::Rounding::Floor && op.multiplies;
    return fits ? std::optional(Sampling::Nearest) : std::nullopt;
  }
  const bool isCubic = op.method == Resize::Method::Cubic;
  if (op.coordinates != HalfPixel && op.coordinates != AlignCorners) return std::nullopt;
  if (isCubic && (op.cubicCoefficient != Resize().cubicCoefficient || op.excludesOutside)) return std::nullopt;
  // It reads all of its taps, even where the axis has fewer elements.
  for (const int64_t axis : sequence(axes[0], std::ssize(shape)))
    if (shape[axis].upperBound() < (isCubic ? 4 : 2) || (op.coordinates == AlignCorners && op.shape[axis] == 1))
      return std::nullopt;
  return isCubic ? Sampling::Cubic : Sampling::Linear;
}

std::optional<int64_t> wholeFactor(const Dim& from, const Dim& to) {
  const Dim factor = floorDiv(to, from);
  return factor.isStatic() && factor * from == to ? std::optional(factor.value()) : std::nullopt;
}

Spelled resize(Speller& out, const Node& node) {
  const Resize& op = *node.as<Resize>();
  const Shape& shape = node.input()->shape();
  const int64_t rank = std::ssize(shape);
  const Ints axes = op.resizedAxes(shape);
  Term* x = operand(out, node.input());
  if (axes.empty()) return x;
  if (rank == 4 && axes.front() == 1 && axes.back() < 3) return channelsLast();
  if (axes.front() < rank - 2 || (op.method != Resize::Method::Nearest && !isFloat(node.input()->dtype())))
    return missingOp();
  const std::optional<Sampling> sampling = samplingOf(op, shape, axes);
  if (!sampling) return cannotRun(Limit::Attribute, "with these positions");

  // A Mat of two axes is resized along its rows only.
  const Shape from = part(shape, axes.front(), rank);
  const Shape to = part(op.shape, axes.front(), rank);
  const bool keepsMat = rank == 4 && from.size() == 2 && matOf(x) == imageOf(node.input());
  const Dim planes = elementCount(part(shape, 0, axes.front()));
  const Mat result = keepsMat ? imageOf(node.output()) : Mat{joined({planes}, to)};
  Terms inputs{keepsMat ? x : reshaped(out, x, {joined({planes}, from)})};
  Attributes attributes{{"resize_type", *sampling},
                        {"align_corner", op.coordinates == Resize::Coordinates::AlignCorners}};
  const std::optional<int64_t> down = wholeFactor(from.front(), to.front());
  const std::optional<int64_t> across = wholeFactor(from.back(), to.back());
  if (isStatic(to)) {
    attributes.append_range(Attributes{{"output_height", to.front().value()}, {"output_width", to.back().value()}});
  } else if (down && across) {
    attributes.append_range(
        Attributes{{"height_scale", static_cast<double>(*down)}, {"width_scale", static_cast<double>(*across)}});
  } else {
    inputs.push_back(sizeList(out, "size_expr", {to.rbegin(), to.rend()}));
  }
  return layer(out, result, "Interp", inputs, attributes);
}

Spelled depthToSpace(Speller& out, const Node& node) {
  const DepthToSpace& op = *node.as<DepthToSpace>();
  if (op.layout != Layout::ChannelsFirst) return channelsLast();
  return layer(out, imageOf(node.output()), "PixelShuffle", {operand(out, node.input(), imageOf(node.input()))},
               {{"upscale_factor", op.block}, {"mode", !op.channelMajor}});
}

Spelled spaceToDepth(Speller& out, const Node& node) {
  const SpaceToDepth& op = *node.as<SpaceToDepth>();
  if (op.layout != Layout::ChannelsFirst) return channelsLast();
  return layer(out, imageOf(node.output()), "Reorg", {operand(out, node.input(), imageOf(node.input()))},
               {{"stride", op.block}, {"mode", 1}});
}

// Its nearest element is not the even one of two, and it reflects only once.
Spelled gridSample(Speller& out, const Node& node) {
  const GridSample& op = *node.as<GridSample>();
  if (node.input()->rank() != 4 || op.method != Resize::Method::Linear || op.outside == GridSample::Outside::Reflection)
    return missingOp();
  const Terms inputs{operand(out, node.input(), imageOf(node.input())),
                     operand(out, node.input(1), imageOf(node.input(1)))};
  return layer(out, imageOf(node.output()), "GridSample", inputs,
               {{"sample_type", GridSampling::Linear},
                {"padding_mode", op.outside == GridSample::Outside::Zeros ? GridPadding::Zeros : GridPadding::Border},
                {"align_corner", op.alignsCorners}});
}

}  // namespace

std::vector<Spelling> imageSpellings() {
  return {{&kindOf<Resize>, resize},
          {&kindOf<DepthToSpace>, depthToSpace},
          {&kindOf<SpaceToDepth>, spaceToDepth},
          {&kindOf<GridSample>, gridSample}};
}

}  // namespace ferry::ncnn
