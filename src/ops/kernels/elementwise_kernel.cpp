#include "ops/kernels/elementwise_kernel.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace ferry {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double hardSigmoid(double x) { return std::clamp((x / 6) + 0.5, 0.0, 1.0); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double mapReal(Unary::Kind kind, double x) {
  switch (kind) {
    case Unary::Abs: return std::abs(x);
    case Unary::Neg: return -x;
    case Unary::Sign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case Unary::Floor: return std::floor(x);
    case Unary::Ceil: return std::ceil(x);
    case Unary::Round: return std::nearbyint(x);
    case Unary::Sqrt: return std::sqrt(x);
    case Unary::Rsqrt: return 1 / std::sqrt(x);
    case Unary::Reciprocal: return 1 / x;
    case Unary::Square: return x * x;
    case Unary::Exp: return std::exp(x);
    case Unary::Log: return std::log(x);
    case Unary::Sin: return std::sin(x);
    case Unary::Cos: return std::cos(x);
    case Unary::Tan: return std::tan(x);
    case Unary::Asin: return std::asin(x);
    case Unary::Acos: return std::acos(x);
    case Unary::Atan: return std::atan(x);
    case Unary::Sinh: return std::sinh(x);
    case Unary::Cosh: return std::cosh(x);
    case Unary::Tanh: return std::tanh(x);
    case Unary::Asinh: return std::asinh(x);
    case Unary::Acosh: return std::acosh(x);
    case Unary::Atanh: return std::atanh(x);
    case Unary::Erf: return std::erf(x);
    case Unary::Erfc: return std::erfc(x);
    case Unary::Expm1: return std::expm1(x);
    case Unary::Log1p: return std::log1p(x);
    case Unary::Sigmoid: return sigmoid(x);
    case Unary::HardSigmoid: return hardSigmoid(x);
    case Unary::Swish: return x * sigmoid(x);
    case Unary::HardSwish: return x * hardSigmoid(x);
    case Unary::Softplus: return softplus(x);
    case Unary::Mish: return x * std::tanh(softplus(x));
    case Unary::Elu: return x < 0 ? std::expm1(x) : x;
    case Unary::Gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Unary::GeluTanh: return x * sigmoid(2 * geluTanhScale * (x + (geluTanhCubic * x * x * x)));
    case Unary::IsNan: return std::isnan(x);
    default: return x;
  }
}

template <class Wide>
Wide mapElement(Unary::Kind kind, Wide x) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return mapReal(kind, x);
  } else {
    const Wide negated = combineElements<Wide>(Binary::Sub, 0, x);
    switch (kind) {
      case Unary::Abs: return x > 0 ? x : negated;
      case Unary::Neg: return negated;
      case Unary::Sign: return x > 0 ? 1 : -Wide{x != 0};
      case Unary::Square: return combineElements(Binary::Mul, x, x);
      case Unary::Not: return x == 0;
      case Unary::BitNot: return ~x;
      default: return x;
    }
  }
}

double combineReals(Binary::Kind kind, double x, double y) {
  switch (kind) {
    case Binary::Add: return x + y;
    case Binary::Sub: return x - y;
    case Binary::Mul: return x * y;
    case Binary::Div: return x / y;
    case Binary::FloorDiv: return std::floor(x / y);
    case Binary::TruncMod: return std::fmod(x, y);
    case Binary::Pow: return std::pow(x, y);
    default: return std::atan2(x, y);
  }
}

uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent > 0; exponent /= 2, base *= base)
    if (exponent % 2 == 1) result *= base;
  return result;
}

template <class Wide>
Wide combineIntegers(Binary::Kind kind, Wide x, Wide y) {
  const auto a = static_cast<uint64_t>(x);
  const auto b = static_cast<uint64_t>(y);
  const bool mayOverflow = std::is_signed_v<Wide> && y == Wide(-1);
  switch (kind) {
    case Binary::Add: return a + b;
    case Binary::Sub: return a - b;
    case Binary::Mul: return a * b;
    case Binary::Div: return y == 0 || mayOverflow ? a * b : x / y;
    case Binary::TruncMod: return y == 0 || mayOverflow ? 0 : x % y;
    case Binary::FloorDiv:
      return combineIntegers(Binary::Div, x, y) - (combineIntegers(Binary::TruncMod, x, y) != 0 && (x < 0) != (y < 0));
    case Binary::Pow: return y < 0 && x != 1 && x != Wide(-1) ? 0 : power(a, b);
    case Binary::BitAnd: return a & b;
    case Binary::BitOr: return a | b;
    case Binary::BitXor: return a ^ b;
    case Binary::ShiftLeft: return b < 64 ? a << b : 0;
    default: return b < 64 ? x >> b : -Wide{x < 0};
  }
}

// The part of a float32 result that one loop fills. An operand either runs along it or stays at one element.
struct Run {
  ptrdiff_t count = 1;
  bool xRuns = true;
  bool yRuns = true;
};

template <class Combine>
void combineRun(Run run, const float* x, const float* y, float* __restrict out, Combine combine) {
  if (!run.yRuns)
    for (ptrdiff_t i = 0; i < run.count; ++i) out[i] = combine(x[i], *y);
  else if (!run.xRuns)
    for (ptrdiff_t i = 0; i < run.count; ++i) out[i] = combine(*x, y[i]);
  else
    for (ptrdiff_t i = 0; i < run.count; ++i) out[i] = combine(x[i], y[i]);
}

void combineRun(Binary::Kind kind, Run run, const float* x, const float* y, float* out) {
  switch (kind) {
    case Binary::Add: return combineRun(run, x, y, out, std::plus());
    case Binary::Sub: return combineRun(run, x, y, out, std::minus());
    case Binary::Mul: return combineRun(run, x, y, out, std::multiplies());
    default: return combineRun(run, x, y, out, std::divides());
  }
}

// Batch norm is folded by streaming the weights through here.
void combineFloats(Binary::Kind kind, const Tensor& x, const Tensor& y, const Tensor& result) {
  const Ints& shape = result.shape();
  const Ints xStrides = broadcastView(x.shape(), shape).strides;
  const Ints yStrides = broadcastView(y.shape(), shape).strides;
  Run run;
  size_t outer = shape.size();
  for (; outer > 0; --outer) {
    if (shape[outer - 1] == 1) continue;
    const Run wider{static_cast<ptrdiff_t>(run.count * shape[outer - 1]), xStrides[outer - 1] != 0,
                    yStrides[outer - 1] != 0};
    if (run.count > 1 && (wider.xRuns != run.xRuns || wider.yRuns != run.yRuns)) break;
    run = wider;
  }
  Ints index(outer);
  int64_t xAt = 0;
  int64_t yAt = 0;
  for (int64_t at = 0; at < result.count(); at += run.count) {
    combineRun(kind, run, x.as<float>().data() + xAt, y.as<float>().data() + yAt, result.as<float>().data() + at);
    for (size_t axis = outer; axis-- > 0;) {
      const int64_t step = index[axis] + 1 < shape[axis] ? 1 : -index[axis];
      index[axis] += step;
      xAt += step * xStrides[axis];
      yAt += step * yStrides[axis];
      if (step == 1) break;
    }
  }
}

}  // namespace

template <class Wide>
Wide combineElements(Binary::Kind kind, Wide x, Wide y) {
  switch (kind) {
    case Binary::FloorMod: {
      const Wide rest = combineElements(Binary::TruncMod, x, y);
      return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
    }
    case Binary::Min: return x < y || std::isnan(x) ? x : y;
    case Binary::Max: return x > y || std::isnan(x) ? x : y;
    case Binary::SquaredDifference: return mapElement(Unary::Square, combineElements(Binary::Sub, x, y));
    case Binary::PRelu: return x < 0 ? combineElements(Binary::Mul, x, y) : x;
    case Binary::Equal: return x == y;
    case Binary::NotEqual: return x != y;
    case Binary::Less: return x < y;
    case Binary::LessEqual: return x <= y;
    case Binary::Greater: return x > y;
    case Binary::GreaterEqual: return x >= y;
    case Binary::And: return x != 0 && y != 0;
    case Binary::Or: return x != 0 || y != 0;
    case Binary::Xor: return (x != 0) != (y != 0);
    default: break;
  }
  if constexpr (std::is_floating_point_v<Wide>)
    return combineReals(kind, x, y);
  else
    return combineIntegers(kind, x, y);
}

template <class Wide>
Wide combineAll(Binary::Kind kind, Wide first, std::span<const Wide> others) {
  if (std::is_floating_point_v<Wide> && kind == Binary::Add)
    return std::accumulate(others.begin(), others.end(), first);
  for (const Wide other : others) first = combineElements(kind, first, other);
  return first;
}

template double combineAll(Binary::Kind, double, std::span<const double>);
template int64_t combineAll(Binary::Kind, int64_t, std::span<const int64_t>);
template uint64_t combineAll(Binary::Kind, uint64_t, std::span<const uint64_t>);
template double combineElements(Binary::Kind, double, double);
template int64_t combineElements(Binary::Kind, int64_t, int64_t);
template uint64_t combineElements(Binary::Kind, uint64_t, uint64_t);

Tensor mapElements(Unary::Kind kind, const Tensor& x) {
  Tensor result;
  withWideType(x.dtype(), [&]<class Wide>(Wide, DType wide) {
    const Tensor source = x.converted(wide);
    result = Tensor(wide, x.shape());
    std::ranges::transform(source.as<Wide>(), result.as<Wide>().begin(), [=](Wide v) { return mapElement(kind, v); });
  });
  return result.converted(kind == Unary::IsNan ? DType::Bool : x.dtype());
}

void combineTensors(Binary::Kind kind, const Tensor& x, const Tensor& y, Tensor& result) {
  if (x.dtype() == DType::Float32 && Binary{kind}.isArithmetic()) return combineFloats(kind, x, y, result);
  if (isFloat(x.dtype()) && kind == Binary::FloorDiv) {
    // The quotient is rounded to the operands' type first, as the runtimes compute it.
    combineTensors(Binary::Div, x, y, result);
    result = mapElements(Unary::Floor, result);
    return;
  }
  withWideType(x.dtype(), [&]<class Wide>(Wide, DType wide) {
    const Tensor left = broadcastTo(x.converted(wide), result.shape());
    const Tensor right = broadcastTo(y.converted(wide), result.shape());
    const Tensor combined(wide, result.shape());
    std::ranges::transform(left.as<Wide>(), right.as<Wide>(), combined.as<Wide>().begin(),
                           [=](Wide a, Wide b) { return combineElements(kind, a, b); });
    result = combined.converted(result.dtype());
  });
}

Tensor clipped(const Tensor& x, Clamp range) {
  if (range.isNone()) return x;
  Tensor result(x.dtype(), x.shape());
  if (x.dtype() == DType::Float32) {
    const auto low = static_cast<float>(range.min);
    const auto high = static_cast<float>(range.max);
    std::ranges::transform(x.as<float>(), result.as<float>().begin(),
                           [=](float value) { return std::min(std::max(value, low), high); });
    return result;
  }
  combineTensors(Binary::Max, x, Tensor::ofReals(x.dtype(), {}, {range.min}), result);
  combineTensors(Binary::Min, result, Tensor::ofReals(x.dtype(), {}, {range.max}), result);
  return result;
}

Tensor broadcastTo(const Tensor& x, const Ints& shape) { return viewed(x, shape, broadcastView(x.shape(), shape)); }

}  // namespace ferry
