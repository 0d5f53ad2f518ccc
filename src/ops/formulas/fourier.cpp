#include "ops/formulas/fourier.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/convolution.h"
#include "ops/formulas/interpolation.h"
#include "ops/indexing.h"
#include "ops/linear.h"

namespace ferry {
namespace {

// A longer transform is split into two shorter ones, if its length has factors.
constexpr int64_t mostDirectLength = 512;
constexpr int64_t mostTableEntries = 1 << 26;

// A product of real tensors, from which that of complex ones follows.
using Bilinear = std::function<Expr(const Expr& signal, Value* factor)>;

Complex multiplied(Builder& b, const Complex& x, const Complex& factor, const Bilinear& times) {
  const Expr real(b, x.real);
  if (!x.imaginary) return {times(real, factor.real), times(real, factor.imaginary)};
  const Expr imaginary(b, x.imaginary);
  return {times(real, factor.real) - times(imaginary, factor.imaginary),
          times(real, factor.imaginary) + times(imaginary, factor.real)};
}

Complex mapped(Builder& b, const Complex& x, const std::function<Expr(const Expr&)>& change) {
  return {change({b, x.real}), x.imaginary ? change({b, x.imaginary}) : static_cast<Value*>(nullptr)};
}

// [rows, columns] of e^(sign * 2 pi i * row * column / length).
Complex rootsOfUnity(Builder& b, const Shape& shape, const Dim& length, double sign, DType dtype) {
  const double turn = sign * 2 * std::numbers::pi;
  if (!isStatic(shape) || !length.isStatic()) {
    const Expr steps = (iota(b, shape[0]).unsqueeze({1}) * iota(b, shape[1]))
                           .binary(Binary::FloorMod, sizeScalar(b, length, DType::Int32));
    const Expr angles = steps.cast(dtype) * (turn / sizeScalar(b, length, dtype));
    return {angles.unary(Unary::Cos), angles.unary(Unary::Sin)};
  }
  const Ints sizes = fixedSizes(shape);
  if (product(sizes) > mostTableEntries) unsupported("a transform of length ", length, " needs too large a table");
  const auto table = [&](double phase) {
    const auto rows = [=, period = length.value()](int64_t begin, int64_t end) {
      std::vector<double> entries;
      for (int64_t row = begin; row < end; ++row)
        for (int64_t column = 0; column < sizes[1]; ++column)
          entries.push_back(
              std::cos((turn * static_cast<double>(row * column % period) / static_cast<double>(period)) - phase));
      return Tensor::ofReals(dtype, {end - begin, sizes[1]}, entries);
    };
    return b.constant(Constant::computed(dtype, sizes, rows));
  };
  return {table(0), table(std::numbers::pi / 2)};
}

// The largest factor up to the square root.
int64_t middleFactor(int64_t number) {
  auto factor = static_cast<int64_t>(std::sqrt(static_cast<double>(number)));
  while (number % factor != 0) --factor;
  return factor;
}

// Along the last axis, which is no longer than `length`.
Complex transformed(Builder& b, Complex x, const Dim& length, const Dim& bins, double sign) {
  const Shape shape = x.real->shape();
  const DType dtype = x.real->dtype();
  const int64_t outer = length.valueOr(0) > mostDirectLength ? middleFactor(length.value()) : 1;
  if (outer == 1)
    return multiplied(b, x, rootsOfUnity(b, {bins, shape.back()}, length, sign, dtype),
                      [](const Expr& signal, Value* roots) { return signal.apply(Dense(), {roots}); });

  // Cooley and Tukey: sample (i, j) is i * inner + j, and frequency (k, l) is k + l * outer.
  const int64_t inner = length.value() / outer;
  const Shape leading = part(shape, 0, std::ssize(shape) - 1);
  const Dim rows = elementCount(leading);
  const auto swapped = [](const Expr& signal) { return signal.transpose({0, 2, 1}); };
  x = mapped(b, x, [&](const Expr& signal) {
    const Expr whole = signal.apply(Reshape{{rows, shape.back()}}).pad({0, 0}, {0, length - shape.back()});
    return swapped(whole.apply(Reshape{{rows, outer, inner}}));
  });
  x = multiplied(b, transformed(b, x, outer, outer, sign), rootsOfUnity(b, {inner, outer}, length, sign, dtype),
                 [](const Expr& signal, Value* roots) { return signal.binary(Binary::Mul, roots); });
  x = transformed(b, mapped(b, x, swapped), inner, ceilDiv(bins, outer), sign);
  return mapped(b, x, [&](const Expr& spectrum) {
    return swapped(spectrum).apply(Reshape{joined(leading, {spectrum->dim(2) * outer})}).narrow(-1, 0, bins);
  });
}

}  // namespace

Complex partsOf(const Expr& x) {
  const int64_t count = x->dim(-1).value();
  if (count != 1 && count != 2) invalid("its signal, of shape ", x->shape(), ", should end in one or two parts");
  const auto part = [&](int64_t index) -> Value* { return x.narrow(-1, index, 1).squeeze({-1}); };
  return {part(0), count == 2 ? part(1) : nullptr};
}

Expr joinParts(Builder& b, const Complex& x) { return stack(b, {x.real, x.imaginary}, x.real->rank()); }

Complex dft(Builder& b, const Complex& x, int64_t axis, const Dim& length, const Dim& bins, bool inverse) {
  checkFloats(typesOf({x.real}), 1, 1);
  if (length.upperBound() < 1 || length.lowerBound() > INT32_MAX) invalid("its length ", length, " is out of range");
  const int64_t rank = x.real->rank();
  const Ints order = movingAxis(rank, resolveAxis(axis, rank), rank - 1);
  const Complex signal = mapped(
      b, x, [&](const Expr& part) { return part.narrow(axis, 0, min(part->dim(axis), length)).transpose(order); });
  return mapped(b, transformed(b, signal, length, bins, inverse ? 1 : -1), [&](const Expr& part) {
    return (inverse ? part / sizeScalar(b, length, part->dtype()) : part).transpose(ferry::inverse(order));
  });
}

Expr inverseRealDft(Builder& b, const Complex& x, int64_t axis, const Dim& length) {
  const int64_t rank = x.real->rank();
  const Dim bins = min(x.real->dim(axis), floorDiv(length, 2) + 1);
  // Every frequency but the first and the middle one also stands for its mirror image.
  const Expr doubled = iota(b, bins).cast(x.real->dtype()) * 2;
  const Expr copies = 2 - isZero(doubled) - isZero(doubled - sizeScalar(b, length, doubled->dtype()));
  const Complex weighted = mapped(b, x, [&](const Expr& part) {
    return part.narrow(axis, 0, bins) * copies.alongAxis(resolveAxis(axis, rank), rank);
  });
  return {b, dft(b, weighted, axis, length, length, true).real};
}

Complex stft(Builder& b, const Complex& x, Value* window, const Dim& length, const Dim& step, const Dim& bins) {
  checkRank("signal", x.real->type(), 2);
  if (min(length, step).upperBound() < 1) invalid("its frame length ", length, " or step ", step, " is not positive");
  if (window) checkShape("window", window->type(), {length});
  if (!length.isStatic() || !step.isStatic()) {
    const Dim count = max(floorDiv(x.real->dim(1) - length, max(step, 1)) + 1, 0);
    const Expr samples = (iota(b, count) * sizeScalar(b, step, DType::Int32)).unsqueeze({1}) + iota(b, length);
    const auto framed = [&](const Expr& signal) {
      const Expr frames = signal.apply(Gather{1}, {samples});
      return window ? frames.binary(Binary::Mul, window) : frames;
    };
    return dft(b, mapped(b, x, framed), 2, length, bins);
  }
  const Complex filters =
      mapped(b, rootsOfUnity(b, {bins, length}, length, -1, x.real->dtype()),
             [&](const Expr& roots) { return (window ? roots.binary(Binary::Mul, window) : roots).unsqueeze({2}); });
  Conv frames{Layout::ChannelsLast, Window::plain(1)};
  frames.window.strides = {step.value()};
  return multiplied(b, x, filters,
                    [&](const Expr& signal, Value* filter) { return signal.unsqueeze({2}).apply(frames, {filter}); });
}

}  // namespace ferry
