#include "ops/formulas/interpolation.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/indexing.h"

namespace ferry {
namespace {

using Coordinates = Resize::Coordinates;

// Beyond this, one gather for all taps and a sum make a smaller graph than a gather for each.
constexpr int64_t mostSeparateTaps = 4;

Expr real(Builder& b, const Dim& size) { return sizeScalar(b, size, DType::Float32); }

Expr scaleOf(Builder& b, const Resize& resize, int64_t axis, const Dim& size, Value* computed) {
  if (computed) return {b, computed};
  return resize.scales.empty() ? real(b, resize.shape[axis]) / real(b, size) : Expr(b, b.scalar(resize.scales[axis]));
}

// How many elements on either side of a position take part.
Dim reachOf(const Resize& resize, int64_t axis, const Dim& size) {
  const int64_t support = resize.method == Resize::Method::Cubic ? 2 : 1;
  if (!resize.antialias) return support;
  if (resize.scales.empty()) return max(ceilDiv(size * support, max(resize.shape[axis], 1)), support);
  const double reach = std::ceil(static_cast<double>(support) / std::clamp(resize.scales[axis], 1e-9, 1.0));
  return static_cast<int64_t>(reach);
}

Expr interpolated(const Expr& x, const Resize& resize, int64_t axis, Value* computed) {
  Builder& b = x.builder();
  const Dim size = x->dim(axis);
  const Dim reach = reachOf(resize, axis, size);
  const Dim tapCount = reach * 2;
  // Both are [taps, result].
  const Expr at = sourcePositions(b, resize, axis, size, computed).unsqueeze({0});
  const Expr taps =
      at.unary(Unary::Floor) + (iota(b, tapCount).cast(DType::Float32) - real(b, reach - 1)).unsqueeze({1});
  const Expr within = withinAxis(taps, size);

  Expr distance = (taps - at).unary(Unary::Abs);
  if (resize.antialias) distance = distance * scaleOf(b, resize, axis, size, computed).binary(Binary::Min, 1.0);
  Expr weights = resize.method == Resize::Method::Cubic ? cubicWeight(distance, resize.cubicCoefficient)
                                                        : (1 - distance).clip(Clamp::relu());
  if (resize.excludesOutside) weights = weights * isZero(taps - within);
  if (resize.excludesOutside || resize.antialias) weights = weights / weights.reduce(Reduce::Sum, {0});

  const Expr indices = within.cast(DType::Int32);
  weights = weights.cast(x->dtype());
  if (tapCount.valueOr(INT64_MAX) > mostSeparateTaps) {
    const Expr spread = weights.unsqueeze(sequence(2, x->rank() - axis + 1));
    return (x.apply(Gather{axis}, {indices}) * spread).reduce(Reduce::Sum, {axis}, false);
  }
  const auto term = [&](int64_t tap) {
    const auto row = [&](const Expr& table) { return table.narrow(0, tap, 1).squeeze({0}); };
    return x.apply(Gather{axis}, {row(indices)}) * row(weights).alongAxis(axis, x->rank());
  };
  Expr total = term(0);
  for (int64_t tap = 1; tap < tapCount.value(); ++tap) total = total + term(tap);
  return total;
}

// Whatever lies outside the input takes `outsideValue`.
Expr masked(const Expr& y, const Resize& resize, int64_t axis, const Dim& size) {
  if (std::min(resize.cropBegin[axis], resize.cropBegin[axis] + resize.cropLength[axis]) >= 0 &&
      std::max(resize.cropBegin[axis], resize.cropBegin[axis] + resize.cropLength[axis]) < 1)
    return y;
  const Expr at = sourcePositions(y.builder(), resize, axis, size).alongAxis(axis, y->rank());
  return at.binary(Binary::Equal, withinAxis(at, size)).select(y, y.like(resize.outsideValue));
}

// `computed` has, for each axis of x, a scale that is known only at run time, or null.
Expr resizedAlong(const Expr& x, const Resize& resize, Ints axes, const Values& computed) {
  const bool isNearest = resize.method == Resize::Method::Nearest;
  std::ranges::reverse(axes);  // the outer axes last: they gather long runs, which is cheap even on a grown tensor
  Expr y = isNearest || isFloat(x->dtype()) ? x : x.cast(DType::Float32);
  for (const int64_t axis : axes)
    y = isNearest ? y.apply(Gather{axis}, {nearestIndices(x.builder(), resize, axis, x->dim(axis), computed[axis])})
                  : interpolated(y, resize, axis, computed[axis]);
  if (resize.coordinates == Coordinates::CropAndResize)
    for (const int64_t axis : axes) y = masked(y, resize, axis, x->dim(axis));
  return y->dtype() == x->dtype() ? y : y.cast(x->dtype());
}

// Looks through a Concat, by which exporters join the constant scales of batch and channels to the computed ones.
Expr elementOf(const Expr& vector, int64_t index) {
  if (vector->producedBy<Concat>() && std::ranges::all_of(typesOf(vector->producer()->inputs()), &Type::isStatic)) {
    for (Value* part : vector->producer()->inputs()) {
      if (index < part->dim(0).value()) return Expr(vector.builder(), part).narrow(0, index, 1).squeeze({0});
      index -= part->dim(0).value();
    }
  }
  return vector.narrow(0, index, 1).squeeze({0});
}

}  // namespace

// The order of operations is that of the runtimes, because rounding decides between two equally near elements.
Expr sourcePositions(Builder& b, const Resize& resize, int64_t axis, const Dim& size, Value* computed) {
  const Dim& count = resize.shape[axis];
  const Expr index = iota(b, count).cast(DType::Float32);
  const Expr scale = scaleOf(b, resize, axis, size, computed);
  const Expr last = real(b, size - 1);
  const Expr intervals = real(b, max(count - 1, 1));
  const auto scaled = [&](const Expr& at) {
    return resize.multiplies ? at * (real(b, size) / real(b, count)) : at / scale;
  };
  const auto hasSeveral = [&] { return real(b, less(1, count)); };
  switch (resize.coordinates) {
    case Coordinates::HalfPixel: return scaled(index + 0.5) - 0.5;
    case Coordinates::Asymmetric: return scaled(index);
    case Coordinates::AlignCorners: return resize.multiplies ? index * (last / intervals) : index * last / intervals;
    case Coordinates::PytorchHalfPixel: return (scaled(index + 0.5) - 0.5) * hasSeveral();
    case Coordinates::HalfPixelSymmetric:
      return real(b, size) * 0.5 * (1 - real(b, count) / (scale * real(b, size))) + scaled(index + 0.5) - 0.5;
    case Coordinates::TfHalfPixelForNearest: return scaled(index + 0.5);
    case Coordinates::CropAndResize: break;
  }
  const Expr step = index + (1 - hasSeveral()) * 0.5;
  return last * resize.cropBegin[axis] + step * resize.cropLength[axis] * last / intervals;
}

Expr nearestIndices(Builder& b, const Resize& resize, int64_t axis, const Dim& size, Value* computed) {
  const Expr at = sourcePositions(b, resize, axis, size, computed);
  const Expr low = at.unary(Unary::Floor);
  // ONNX Runtime takes what is this close to a tie for one.
  const double half = resize.multiplies ? 0.5 : 0.5 + 1e-6;
  const auto rounded = [&] {
    switch (resize.rounding) {
      case Resize::Rounding::HalfDown: return low + (at - low - half).unary(Unary::Ceil);
      case Resize::Rounding::HalfUp: return low + (at - low + half).unary(Unary::Floor);
      case Resize::Rounding::Floor: return low;
      case Resize::Rounding::Ceil: break;
    }
    return at.unary(Unary::Ceil);
  };
  return withinAxis(rounded(), size).cast(DType::Int32);
}

Expr withinAxis(const Expr& index, const Dim& size) {
  return index.binary(Binary::Min, sizeScalar(index.builder(), size - 1, index->dtype())).binary(Binary::Max, 0.0);
}

Expr isZero(const Expr& whole) { return (1 - whole.unary(Unary::Abs)).clip(Clamp::relu()); }

Expr cubicWeight(const Expr& distance, double coefficient) {
  // Each piece is zero where its argument is clipped, so their sum needs no Select.
  const Expr near = distance.clip({0, 1});
  const Expr far = distance.clip({1, 2});
  return ((near * (coefficient + 2) - (coefficient + 3)) * near * near + 1) +
         (far - 1) * (far - 2) * (far - 2) * coefficient;
}

Expr resizedByGathers(const Expr& x, const Resize& resize) {
  return resizedAlong(x, resize, resize.resizedAxes(x->shape()), Values(x->rank()));
}

Expr resizedByComputedScales(const Expr& x, Resize resize, const Ints& axes, const Expr& scales) {
  checkShape("scales", scales->type(), {std::ssize(axes)});
  if (resize.coordinates == Coordinates::CropAndResize)
    unsupported("it crops by scales that are known only at run time");
  resize.shape = x->shape();
  resize.scales.clear();
  Values computed(x->rank());
  Ints changed;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Expr scale = elementOf(scales, i).cast(DType::Float32);
    if (scale->constant() && scale->constant()->uniformValue() == 1) continue;
    const int64_t axis = changed.emplace_back(resolveAxis(axes[i], x->rank()));
    computed[axis] = scale;
    resize.shape[axis] = max(x.builder().readSizes((real(x.builder(), x->dim(axis)) * scale).cast(DType::Int32))[0], 0);
  }
  resize.infer(typesOf({x}));
  return resizedAlong(x, resize, changed, computed);
}

}  // namespace ferry
