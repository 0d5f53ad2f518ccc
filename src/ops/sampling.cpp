#include "ops/sampling.h"

#include <array>

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/convolution.h"
#include "ops/formulas/interpolation.h"
#include "ops/indexing.h"

namespace ferry {
namespace {

using Method = Resize::Method;

// A neighbour along one axis. Both are floats, and broadcast to the shape of the points.
struct Tap {
  Expr index;
  Expr weight;
};
using Taps = std::vector<Tap>;

Expr sizeLike(const Expr& x, const Dim& size) { return sizeScalar(x.builder(), size, x->dtype()); }

Expr countingTo(const Expr& like, const Dim& count) { return iota(like.builder(), count).cast(like->dtype()); }

Taps tapsAround(const Expr& at, Method method) {
  if (method == Method::Nearest) return {{at.unary(Unary::Round), at.like(1)}};
  const Expr low = at.unary(Unary::Floor);
  const Expr share = at - low;
  if (method == Method::Linear) return {{low, 1 - share}, {low + 1, share}};
  Taps taps;
  for (int step = -1; step <= 2; ++step)
    taps.push_back({low + step, cubicWeight((share - step).unary(Unary::Abs), Resize().cubicCoefficient)});
  return taps;
}

// Mirrors a whole index about the edge pixels' centres, or else about their outer borders.
Expr reflected(const Expr& index, const Dim& size, bool alignsCorners) {
  const Expr period = sizeLike(index, alignsCorners ? max(size * 2 - 2, 1) : size * 2);
  const Expr phase = index - ((index + 0.5) / period).unary(Unary::Floor) * period;
  return phase.binary(Binary::Min, (alignsCorners ? period : period - 1) - phase);
}

Taps keptWithin(Taps taps, const Dim& size, GridSample::Outside outside, bool alignsCorners = false) {
  for (Tap& tap : taps) {
    if (outside == GridSample::Outside::Reflection) tap.index = reflected(tap.index, size, alignsCorners);
    const Expr index = withinAxis(tap.index, size);
    if (outside == GridSample::Outside::Zeros) tap.weight = tap.weight * isZero(index - tap.index);
    tap.index = index;
  }
  return taps;
}

// Gives [points..., channels]: the weighted pixels of x at every combination of one tap for each spatial axis.
// `image` is int32, and broadcasts to the points.
Expr sampled(const Expr& x, const Expr& image, const std::vector<Taps>& axes, Binary::Kind combine = Binary::Add) {
  Builder& b = x.builder();
  const Shape sizes = spatialSizes(Layout::ChannelsFirst, x->shape());
  const Expr pixels = x.transpose(layoutChange(Layout::ChannelsFirst, Layout::ChannelsLast, x->rank()))
                          .apply(Reshape{{x->dim(0) * elementCount(sizes), x->dim(1)}});
  Taps corners{{image, x.like(1)}};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    Taps extended;
    for (const Tap& corner : corners) {
      const Expr start = corner.index * sizeScalar(b, sizes[axis], DType::Int32);
      for (const Tap& tap : axes[axis]) {
        // Clamped again as an integer, because a position that is not a number must not leave the image.
        const Expr index = withinAxis(tap.index.cast(DType::Int32), sizes[axis]);
        const Expr weight = tap.weight.cast(x->dtype());
        extended.push_back({start + index, axis == 0 ? weight : corner.weight * weight});
      }
    }
    corners = std::move(extended);
  }
  std::optional<Expr> total;
  for (const Tap& corner : corners) {
    const Expr term = pixels.apply(Gather(), {corner.index}) * corner.weight.unsqueeze({corner.weight->rank()});
    total = total ? total->binary(combine, term) : term;
  }
  return *total;
}

// From [batch, points, channels] to [batch, channels, sizes...].
Expr asImages(const Expr& points, const Shape& shape) {
  const int64_t rank = std::ssize(shape);
  const Shape last = imageShape(Layout::ChannelsLast, shape[0], shape[1], part(shape, 2, rank));
  return points.apply(Reshape{last}).transpose(layoutChange(Layout::ChannelsLast, Layout::ChannelsFirst, rank));
}

// The samples of all regions along one axis, as [regions, bins, samples]. Each region has as many as the largest needs.
Taps regionTaps(const RoiAlign& op, const Expr& regions, int64_t column, int64_t bins, const Dim& size) {
  const auto edge = [&](int64_t index) {
    const Expr scaled = regions.narrow(1, index, 1).unsqueeze({2}) * op.scale;
    return op.halfPixel ? scaled - 0.5 : scaled;
  };
  const Expr start = edge(column);
  const Expr extent = edge(column + 2) - start;
  const Expr bin = (op.halfPixel ? extent : extent.binary(Binary::Max, 1.0)) / bins;
  const Expr wanted = op.samples > 0 ? bin.like(static_cast<double>(op.samples)) : bin.unary(Unary::Ceil);
  const Expr count = wanted.binary(Binary::Max, 1.0);
  const Expr most = count.reduce(Reduce::Max, sequence(0, count->rank()), false).cast(DType::Int32);
  const Expr sample = countingTo(bin, max(bin.builder().readSizes(most)[0], 1));
  // A spare sample repeats the last, which leaves a maximum as it is.
  const Expr own = sample.binary(Binary::Min, count - 1);
  const Expr at = start + countingTo(bin, bins).unsqueeze({1}) * bin + (own + 0.5) * bin / count;

  const Expr isNear =
      at.binary(Binary::GreaterEqual, -1.0).binary(Binary::And, at.binary(Binary::LessEqual, sizeLike(at, size)));
  Expr share = isNear.cast(at->dtype()) * wanted.clip({0, 1});
  if (!op.takesMax) share = share * isZero(sample - own) / count;
  Taps taps = tapsAround(withinAxis(at, size), Method::Linear);
  for (Tap& tap : taps) tap.weight = tap.weight * share;
  return taps;
}

// [points, taps]: where each tap of an undeformed kernel lies along one axis.
Expr regularPositions(const Expr& like, const Window& window, const Ints& kernel, const Shape& sizes, size_t axis,
                      const Dim& before) {
  const auto along = [&](const Shape& shape, int64_t step) {
    const Expr offsets = countingTo(like, shape[axis]) * step;
    return offsets.alongAxis(static_cast<int64_t>(axis), std::ssize(shape))
        .broadcast(shape)
        .apply(Reshape{{elementCount(shape)}});
  };
  return along(sizes, window.strides[axis]).unsqueeze({1}) + along(shapeOf(kernel), window.dilations[axis]) -
         sizeLike(like, before);
}

}  // namespace

void GridSample::fields(Fields& field) {
  static constexpr std::array<std::string_view, 3> outsides{"zeros", "border", "reflection"};
  methodField(field, method);
  field("outside", outside, outsides);
  field("alignsCorners", alignsCorners);
}

Type GridSample::infer(Operands operands) const {
  const Type& x = operands[0];
  const Type& grid = operands[1];
  if (!isFloat(x.dtype()) || !isFloat(grid.dtype())) unsupported("it samples floats, not ", x.dtype());
  const Shape points = spatialSizes(Layout::ChannelsLast, grid.shape());
  checkRank("input", x, grid.rank());
  checkShape("grid", grid, imageShape(Layout::ChannelsLast, x.dim(0), x.rank() - 2, points));
  return x.withShape(joined({unify(x.dim(0), grid.dim(0)), x.dim(1)}, points));
}

Value* GridSample::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Shape result = infer(typesOf(inputs)).shape();
  const int64_t axisCount = x->rank() - 2;
  const Shape points{result[0], elementCount(part(result, 2, x->rank()))};
  const Expr grid = Expr(b, inputs[1]).apply(Reshape{joined(points, {axisCount})});
  std::vector<Taps> axes;
  for (int64_t axis = 0; axis < axisCount; ++axis) {
    const Dim& size = x->dim(axis + 2);
    const Expr shifted = grid.narrow(2, axisCount - 1 - axis, 1).apply(Reshape{points}) + 1;
    const Expr at =
        alignsCorners ? shifted * 0.5 * sizeLike(grid, size - 1) : (shifted * sizeLike(grid, size) - 1) * 0.5;
    axes.push_back(keptWithin(tapsAround(at, method), size, outside, alignsCorners));
  }
  return asImages(sampled(x, iota(b, result[0]).unsqueeze({1}), axes), result);
}

void RoiAlign::fields(Fields& field) {
  field("height", height);
  field("width", width);
  field("samples", samples);
  field("scale", scale);
  field("halfPixel", halfPixel);
  field("takesMax", takesMax);
}

Type RoiAlign::infer(Operands operands) const {
  const Type& x = operands[0];
  checkFloats(Types{x, operands[1]}, 2, 2);
  checkRank("input", x, 4);
  const Dim& count = operands[1].dim(0);
  checkShape("regions", operands[1], {count, 4});
  checkShape("image indices", operands[2], {count});
  if (!isInteger(operands[2].dtype())) invalid("its image indices are ", operands[2].dtype());
  if (height < 1 || width < 1 || samples < 0) invalid("its result size or number of samples is out of range");
  return x.withShape({count, x.dim(1), height, width});
}

Value* RoiAlign::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Expr regions(b, inputs[1]);
  const Dim& count = regions->dim(0);
  std::vector<Taps> axes{regionTaps(*this, regions, 1, height, x->dim(2)),
                         regionTaps(*this, regions, 0, width, x->dim(3))};
  const Dim down = axes[0][0].index->dim(2);
  const Dim across = axes[1][0].index->dim(2);
  const std::array spread{Reshape{{count, down * height, 1}}, Reshape{{count, 1, across * width}}};
  for (size_t axis = 0; axis < axes.size(); ++axis)
    for (Tap& tap : axes[axis]) tap = {tap.index.apply(spread.at(axis)), tap.weight.apply(spread.at(axis))};

  const Expr image = Expr(b, inputs[2]).cast(DType::Int32).unsqueeze({1, 2});
  const Reduce::Kind summary = takesMax ? Reduce::Max : Reduce::Sum;
  const Expr bins = sampled(x, image, axes, takesMax ? Binary::Max : Binary::Add)
                        .apply(Reshape{{count * height, down, across * width * x->dim(1)}})
                        .reduce(summary, {1})
                        .apply(Reshape{{count * height * width, across, x->dim(1)}})
                        .reduce(summary, {1});
  return asImages(bins, {count, x->dim(1), height, width});
}

void DeformConv::fields(Fields& field) {
  window.fields(field);
  field("groups", groups);
  field("offsetGroups", offsetGroups);
}

Type DeformConv::infer(Operands operands) const {
  checkFloats(operands, 4, 5);
  const Type result = Conv{.window = window, .groups = groups}.infer(Types{operands[0], operands[1], operands[3]});
  if (offsetGroups < 1 || provablyDifferent(floorMod(operands[0].dim(1), offsetGroups), 0))
    invalid("its ", operands[0].dim(1), " channels do not form ", offsetGroups, " groups of offsets");
  Shape perTap = result.shape();
  perTap[1] = product(kernelOf(operands[1])) * Dim(offsetGroups);
  if (operands.size() > 4) checkShape("mask", operands[4], perTap);
  perTap[1] = perTap[1] * (result.rank() - 2);
  checkShape("offsets", operands[2], perTap);
  return result;
}

Value* DeformConv::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Expr weights(b, inputs[1]);
  const Shape result = infer(typesOf(inputs)).shape();
  const Shape sizes = spatialSizes(Layout::ChannelsFirst, x->shape());
  const Shape grid = spatialSizes(Layout::ChannelsFirst, result);
  const Ints kernel = kernelOf(weights->type());
  const Dim images = x->dim(0) * offsetGroups;
  const Dim channels = floorDiv(x->dim(1), offsetGroups);
  const Dim points = elementCount(grid);
  const Dim taps = product(kernel);

  const Expr offsets = Expr(b, inputs[2]).apply(Reshape{{images, taps, std::ssize(sizes), points}});
  std::vector<Taps> axes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Expr offset = offsets.narrow(2, static_cast<int64_t>(axis), 1).squeeze({2}).transpose({0, 2, 1});
    const Dim before = window.padding(axis, sizes[axis], kernel[axis]).first;
    const Expr at = offset + regularPositions(x, window, kernel, grid, axis, before);
    axes.push_back(keptWithin(tapsAround(at, Method::Linear), sizes[axis], GridSample::Outside::Zeros));
  }
  Expr patches = sampled(x.apply(Reshape{joined({images, channels}, sizes)}), iota(b, images).unsqueeze({1, 2}), axes);
  if (inputs.size() > 4)
    patches = patches * Expr(b, inputs[4]).apply(Reshape{{images, taps, points, 1}}).transpose({0, 2, 1, 3});

  // Each point's taps lie in a row, which an ordinary kernel spans.
  const Expr rows = patches.apply(Reshape{{x->dim(0), offsetGroups, points * taps, channels}})
                        .transpose({0, 2, 1, 3})
                        .apply(Reshape{{x->dim(0), points, taps, x->dim(1)}});
  const Expr flat = weights.apply(Reshape{{weights->dim(0), 1, taps, weights->dim(-1)}});
  return asImages(rows.apply(Conv{Layout::ChannelsLast, Window::plain(2), groups}, {flat, inputs[3]}), result);
}

std::vector<Op> samplingOps() { return {GridSample(), RoiAlign(), DeformConv{Window::plain(2)}}; }

}  // namespace ferry
