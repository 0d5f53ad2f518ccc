#include "ops/kernels/statistical_kernel.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "ops/kernels/lanes.h"
#include "ops/reduction.h"
#include "ops/unary.h"

namespace ferry {
namespace {

// These have no branches and no calls, so that loops over them vectorise.

// 2^n * e^r, with a Taylor series for the small r.
[[gnu::always_inline]] inline float exponential(float x) {
  constexpr float rounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  constexpr float ln2Head = 0.693359375F;
  constexpr float ln2Tail = static_cast<float>(std::numbers::ln2 - ln2Head);
  // At these bounds the exponent's bits are those of zero and of infinity.
  const float bounded = FloatClamp({-88, 88.7})(x);
  const float shifted = (bounded * std::numbers::log2e_v<float>)+rounder;
  const float n = shifted - rounder;
  const float r = bounded - (n * ln2Head) - (n * ln2Tail);
  const float series = 1 + (r * (1 + (r * (0.5F + (r * ((1.F / 6) + (r * ((1.F / 24) + (r * (1.F / 120))))))))));
  return series * std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
}

[[gnu::always_inline]] inline float sigmoid(float x) { return 1 / (1 + exponential(-x)); }
[[gnu::always_inline]] inline float hardSigmoid(float x) { return FloatClamp({0, 1})((x * (1.F / 6)) + 0.5F); }

// Near zero, the difference from 1 would lose the digits of a small result.
[[gnu::always_inline]] inline float hyperbolicTangent(float x) {
  const float series = x * (1 - (x * x * ((1.F / 3) - (x * x * (2.F / 15)))));
  const float far = (2 * sigmoid(2 * x)) - 1;
  return std::abs(x) < 0.1F ? series : far;
}

// erfc(|x|), from Abramowitz and Stegun, 7.1.26.
[[gnu::always_inline]] inline float errorTail(float x) {
  const float t = 1 / (1 + (0.3275911F * std::abs(x)));
  const float series =
      t * (0.254829592F + (t * (-0.284496736F + (t * (1.421413741F + (t * (-1.453152027F + (t * 1.061405429F))))))));
  return series * exponential(-x * x);
}

[[gnu::always_inline]] inline float gelu(float x) {
  const float tail = 0.5F * errorTail(x * (1 / std::numbers::sqrt2_v<float>));
  return x * (x < 0 ? tail : 1 - tail);
}

[[gnu::always_inline]] inline float geluTanh(float x) {
  return x * sigmoid(static_cast<float>(2 * geluTanhScale) * (x + (static_cast<float>(geluTanhCubic) * x * x * x)));
}

template <class Function>
[[gnu::noinline]] Tensor mapped(const Tensor& x, Function function) {
  Tensor result(DType::Float32, x.shape());
  std::ranges::transform(x.as<float>(), result.as<float>().begin(), function);
  return result;
}

std::optional<Tensor> mapped(Unary::Kind kind, const Tensor& x) {
  switch (kind) {
    case Unary::Square: return mapped(x, [](float v) { return v * v; });
    case Unary::Exp: return mapped(x, [](float v) { return exponential(v); });
    case Unary::Tanh: return mapped(x, [](float v) { return hyperbolicTangent(v); });
    case Unary::Erf: return mapped(x, [](float v) { return std::copysign(1 - errorTail(v), v); });
    case Unary::Sigmoid: return mapped(x, [](float v) { return sigmoid(v); });
    case Unary::Swish: return mapped(x, [](float v) { return v * sigmoid(v); });
    case Unary::HardSigmoid: return mapped(x, [](float v) { return hardSigmoid(v); });
    case Unary::HardSwish: return mapped(x, [](float v) { return v * hardSigmoid(v); });
    case Unary::Gelu: return mapped(x, [](float v) { return gelu(v); });
    case Unary::GeluTanh: return mapped(x, [](float v) { return geluTanh(v); });
    default: return std::nullopt;
  }
}

// Combines `length` rows of `width` elements into `out`.
template <class Combine>
void reduceRows(const float* rows, ptrdiff_t length, ptrdiff_t width, float* __restrict out, Combine combine) {
  if (width == 1) {
    *out = foldInLanes(rows + 1, length - 1, rows[0], combine);
  } else {
    std::copy_n(rows, width, out);
    for (ptrdiff_t row = 1; row < length; ++row)
      for (ptrdiff_t i = 0; i < width; ++i) out[i] = combine(out[i], rows[(row * width) + i]);
  }
}

std::optional<Tensor> reduced(const Reduce& reduce, const Tensor& x) {
  constexpr int64_t longestSum = 1 << 16;  // a longer one in float32 would lose too many digits
  const Ints& axes = reduce.axes;
  const Type type = reduce.infer(Types{x.type()});
  const int64_t length = product(permuted(x.shape(), axes));
  if (!contains({Reduce::Sum, Reduce::Mean, Reduce::Max}, reduce.kind) || axes.empty() || x.count() == 0 ||
      axes != sequence(axes.front(), axes.back() + 1) || length > longestSum)
    return std::nullopt;
  const int64_t width = denseStrides(x.shape())[axes.back()];
  Tensor result(DType::Float32, fixedSizes(type.shape()));
  for (int64_t done = 0; done < result.count(); done += width) {
    const float* rows = x.as<float>().data() + (done * length);
    float* out = result.as<float>().data() + done;
    if (reduce.kind == Reduce::Max)
      reduceRows(rows, length, width, out, [](auto a, auto b) { return a < b ? b : a; });
    else
      reduceRows(rows, length, width, out, [](auto a, auto b) { return a + b; });
  }
  if (reduce.kind == Reduce::Mean)
    for (float& total : result.as<float>()) total /= static_cast<float>(length);
  return result;
}

}  // namespace

std::optional<Tensor> runStatistically(const Op& op, Tensors inputs) {
  if (inputs.size() != 1 || inputs[0].element() != DType::Float32) return std::nullopt;
  if (const auto* unary = op.as<Unary>()) return mapped(unary->kind, inputs[0]);
  if (const auto* reduce = op.as<Reduce>()) return reduced(*reduce, inputs[0]);
  return std::nullopt;
}

}  // namespace ferry
