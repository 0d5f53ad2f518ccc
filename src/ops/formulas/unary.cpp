// Unary ops in simpler ones. Each formula keeps float32's accuracy over the whole range, and no step of one overflows
// where the result would not.
#include <numbers>

#include "ops/formulas/expr.h"

namespace ferry {
namespace {

using std::numbers::pi;

// Coefficients from the highest power down.
Expr polynomial(const Expr& x, std::initializer_list<double> coefficients) {
  Expr sum = x.like(*coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) sum = x * sum + coefficient;
  return sum;
}

// log(1 + x) for a finite x. The second term gives back what rounding the sum took away.
Expr logOfOnePlus(const Expr& x) {
  const Expr sum = x + 1;
  return sum.unary(Unary::Log) + (x - (sum - 1)) / sum.binary(Binary::Max, 0.5);
}

// `series` where x is near zero, and `plain` elsewhere. The series never sees a large x, so it stays finite.
Expr withSeriesNearZero(const Expr& x, Expr (*series)(const Expr&), const Expr& plain) {
  const double radius = x->dtype() == DType::Float64 ? 0.01 : 0.25;
  return x.unary(Unary::Abs).binary(Binary::Less, radius).select(series(x.clip({-radius, radius})), plain);
}

// log(1 + x) = 2 atanh(x / (2 + x))
Expr log1pSeries(const Expr& x) {
  const Expr s = x / (x + 2);
  return s * polynomial(s * s, {2.0 / 7, 2.0 / 5, 2.0 / 3, 2});
}

Expr expm1Series(const Expr& x) {
  return x * polynomial(x, {1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1});
}

Expr sign(const Expr& x) {
  return x.binary(Binary::Greater, 0.0).cast(x->dtype()) - x.binary(Binary::Less, 0.0).cast(x->dtype());
}

Expr roundToEven(const Expr& x) {
  const Expr below = x.unary(Unary::Floor);
  const Expr fraction = x - below;
  const Expr isOdd = below - (below * 0.5).unary(Unary::Floor) * 2;
  const Expr isTie = fraction.binary(Binary::Equal, 0.5).cast(x->dtype());
  const Expr tieBreak = (isTie * isOdd).binary(Binary::Greater, 0.0);
  return below + fraction.binary(Binary::Greater, 0.5).binary(Binary::Or, tieBreak).cast(x->dtype());
}

// Abramowitz and Stegun 4.4.49, with atan(x) = pi / 2 - atan(1 / x) beyond 1.
Expr arcTangent(const Expr& x) {
  const Expr size = x.unary(Unary::Abs);
  const Expr bounded = x.clip({-1, 1});
  const Expr t = bounded / size.binary(Binary::Max, 1);
  const Expr angle = t * polynomial(t * t, {0.0028662257, -0.0161657367, 0.0429096138, -0.0752896400, 0.1065626393,
                                            -0.1420889944, 0.1999355085, -0.3333314528, 1});
  return size.binary(Binary::Greater, 1).select(bounded * (pi / 2) - angle, angle);
}

Expr otherLeg(const Expr& x) { return ((1 - x) * (1 + x)).unary(Unary::Sqrt); }

Expr halfExponential(const Expr& x) { return (x.unary(Unary::Abs) - std::numbers::ln2).unary(Unary::Exp); }

// Half of exp(-|x|). Kernels that divide by a refined reciprocal make NaN of an infinite divisor.
Expr oppositeHalf(const Expr& half) { return 0.25 / half.binary(Binary::Min, 1e30); }

Expr hyperbolicSine(const Expr& x) {
  const Expr half = halfExponential(x);
  const Expr nearZero = x * polynomial(x * x, {1.0 / 5040, 1.0 / 120, 1.0 / 6, 1});
  return x.unary(Unary::Abs)
      .binary(Binary::Less, 0.5)
      .select(nearZero, (half - oppositeHalf(half)) * x.unary(Unary::Sign));
}

Expr hyperbolicCosine(const Expr& x) {
  const Expr half = halfExponential(x);
  return half + oppositeHalf(half);
}

// From here on, asinh and acosh grow as the logarithm does.
constexpr double logarithmicFrom = 4096;

Expr logarithmicTail(const Expr& x) {
  return (x.binary(Binary::Max, logarithmicFrom) * (1 / logarithmicFrom)).unary(Unary::Log);
}

Expr areaSine(const Expr& x) {
  const Expr size = x.unary(Unary::Abs);
  const Expr t = size.binary(Binary::Min, logarithmicFrom);
  const Expr square = t * t;
  const Expr head = logOfOnePlus(t + square / ((square + 1).unary(Unary::Sqrt) + 1));
  return (head + logarithmicTail(size)) * x.unary(Unary::Sign);
}

Expr areaCosine(const Expr& x) {
  const Expr t = x.binary(Binary::Min, logarithmicFrom) - 1;
  return logOfOnePlus(t + t.unary(Unary::Sqrt) * (t + 2).unary(Unary::Sqrt)) + logarithmicTail(x);
}

// Abramowitz and Stegun 7.1.26.
Expr errorFunction(const Expr& x) {
  const Expr t = 1 / (x.unary(Unary::Abs) * 0.3275911 + 1);
  const Expr tail = t * polynomial(t, {1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592});
  return (1 - tail * (-(x * x)).unary(Unary::Exp)) * x.unary(Unary::Sign);
}

// A Chebyshev fit whose relative error is below 1.2e-7 everywhere, so it holds in the tail where 1 - erf(x) is 0.
Expr complementaryErrorFunction(const Expr& x) {
  const Expr t = 1 / (x.unary(Unary::Abs) * 0.5 + 1);
  const Expr fit = polynomial(t, {0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807, -0.18628806, 0.09678418,
                                  0.37409196, 1.00002368, -1.26551223});
  const Expr tail = t * (fit - x * x).unary(Unary::Exp);
  return x.binary(Binary::Less, 0.0).select(2 - tail, tail);
}

// tanh(log(1 + e)) is n / (n + 2) with n = e * (e + 2), and is 1 long before n overflows.
Expr mish(const Expr& x) {
  const Expr e = x.binary(Binary::Min, x->dtype() == DType::Float16 ? 5 : 20).unary(Unary::Exp);
  const Expr n = e * (e + 2);
  return x * (n / (n + 2));
}

Value* ofIntegers(Unary::Kind kind, const Expr& x) {
  const bool isSigned = !isUnsigned(x->dtype());
  switch (kind) {
    case Unary::Abs: return isSigned ? x.binary(Binary::Max, -x) : x;
    case Unary::Neg: return 0 - x;
    case Unary::Sign: return x.clip({isSigned ? -1.0 : 0.0, 1});
    case Unary::Square: return x * x;
    case Unary::BitNot: return (isSigned ? -1 : highestOf(x->dtype())) - x;
    default: return x;
  }
}

}  // namespace

Value* Unary::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  if (isInteger(x->dtype())) return ofIntegers(kind, x);
  switch (kind) {
    case Abs: return x.binary(Binary::Max, -x);
    case Neg: return x * -1;
    case Sign: return sign(x);
    case Ceil: return -(-x).unary(Floor);
    case Round: return roundToEven(x);
    case Sqrt: return x.binary(Binary::Pow, 0.5);
    case Rsqrt: return 1 / x.unary(Sqrt);
    case Reciprocal: return 1 / x;
    case Square: return x * x;
    case Tan: return x.unary(Sin) / x.unary(Cos);
    case Asin: return x.binary(Binary::Atan2, otherLeg(x));
    case Acos: return otherLeg(x).binary(Binary::Atan2, x);
    case Atan: return arcTangent(x);
    case Sinh: return hyperbolicSine(x);
    case Cosh: return hyperbolicCosine(x);
    case Tanh: return (x * 2).unary(Sigmoid) * 2 - 1;
    case Asinh: return areaSine(x);
    case Acosh: return areaCosine(x);
    case Atanh: return (logOfOnePlus(x) - logOfOnePlus(-x)) * 0.5;
    case Erf: return errorFunction(x);
    case Erfc: return complementaryErrorFunction(x);
    case Expm1: return withSeriesNearZero(x, expm1Series, x.unary(Exp) - 1);
    case Log1p: return withSeriesNearZero(x, log1pSeries, (x + 1).unary(Log));
    case Sigmoid: return 1 / ((-x).unary(Exp) + 1);
    case HardSigmoid: return (x + 3).clip(Clamp::relu6()) * (1.0 / 6);
    case Swish: return x * x.unary(Sigmoid);
    case HardSwish: return x * x.unary(HardSigmoid);
    case Softplus: return x.clip(Clamp::relu()) + logOfOnePlus((-x.unary(Abs)).unary(Exp));
    case Mish: return mish(x);
    case Elu: return x.clip(Clamp::relu()) + (x.binary(Binary::Min, 0.0).unary(Exp) - 1);
    case Gelu: return x * ((x * (1 / std::numbers::sqrt2)).unary(Erf) * 0.5 + 0.5);
    case GeluTanh:
      return x * (x * polynomial(x * x, {2 * geluTanhScale * geluTanhCubic, 2 * geluTanhScale})).unary(Sigmoid);
    case Not: return x.cast(DType::Float32).binary(Binary::Equal, 0.0);
    case IsNan: return x.binary(Binary::NotEqual, x);
    default: return nullptr;
  }
}

}  // namespace ferry
