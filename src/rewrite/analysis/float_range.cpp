#include "rewrite/analysis/float_range.h"

#include <algorithm>
#include <cmath>

#include "ops/assembly.h"
#include "ops/attention.h"
#include "ops/conversion.h"
#include "ops/einsum.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/unary.h"
#include "rewrite/analysis/values.h"

namespace ferry {
namespace {

constexpr double ordinary = FloatRange::ordinary;
constexpr double infinity = Clamp::unbounded;
constexpr double largest = std::numeric_limits<float>::max();
constexpr double smallest = std::numeric_limits<float>::min();

// Keeps a bound that was computed from ordinary ones ordinary.
double saturated(double bound, double a, double b) {
  if (std::isinf(a) || std::isinf(b)) return bound;
  const double most = std::max({ordinary, std::abs(a), std::abs(b)});
  return std::clamp(bound, -most, most);
}

FloatRange negated(const FloatRange& x) { return {-x.high, -x.low, x.nan}; }

FloatRange absolute(const FloatRange& x) {
  return {x.holds(0) ? 0 : std::min(std::abs(x.low), std::abs(x.high)), std::max(-x.low, x.high), x.nan};
}

FloatRange clamped(const FloatRange& x, Clamp to) {
  return {std::min(std::max(x.low, to.min), to.max), std::min(std::max(x.high, to.min), to.max), x.nan};
}

FloatRange sum(const FloatRange& a, const FloatRange& b) {
  // Two masks that each hold the lowest float overflow where both apply.
  const auto bound = [](double x, double y, double ifUndefined) {
    if (std::isnan(x + y)) return ifUndefined;
    const bool overflows = std::min(std::abs(x), std::abs(y)) > ordinary && std::abs(x + y) > largest;
    return overflows ? std::copysign(infinity, x) : saturated(x + y, x, y);
  };
  const bool cancels = (a.holds(infinity) && b.holds(-infinity)) || (a.holds(-infinity) && b.holds(infinity));
  return {bound(a.low, b.low, -infinity), bound(a.high, b.high, infinity), a.nan || b.nan || cancels};
}

FloatRange product(const FloatRange& a, const FloatRange& b) {
  const auto corner = [](double x, double y) { return x == 0 || y == 0 ? 0 : saturated(x * y, x, y); };
  const auto [low, high] =
      std::minmax({corner(a.low, b.low), corner(a.low, b.high), corner(a.high, b.low), corner(a.high, b.high)});
  return {low, high, a.nan || b.nan || (a.holds(0) && b.holdsInfinity()) || (b.holds(0) && a.holdsInfinity())};
}

FloatRange squared(const FloatRange& x) { return product(absolute(x), absolute(x)); }

FloatRange reciprocal(const FloatRange& x) {
  if (x.holds(0)) return {x.low == 0 ? 0 : -infinity, infinity, x.nan};
  return {saturated(1 / x.high, 0, 0), saturated(1 / x.low, 0, 0), x.nan};
}

// For a function that rises from `start` on, and is NaN before that.
FloatRange rising(const FloatRange& x, double (*function)(double), double start) {
  return {function(std::max(x.low, start)), function(std::max(x.high, start)), x.nan || x.low < start};
}

// Keeps what is known of the signs and the infinities.
FloatRange loosened(const FloatRange& x) {
  const auto bound = [](double toward) { return toward <= 0 ? 0 : std::max(toward, ordinary); };
  return {x.low > 0 ? smallest : -bound(-x.low), x.high < 0 ? -smallest : bound(x.high), x.nan};
}

FloatRange ofUnary(Unary::Kind kind, const FloatRange& x) {
  const FloatRange anySign = loosened(x).joinedWith({});
  const auto onlyWithin = [&](double low, double high) {
    return FloatRange{.nan = x.nan || x.low < low || x.high > high};
  };
  switch (kind) {
    case Unary::Abs: return absolute(x);
    case Unary::Neg: return negated(x);
    case Unary::Square: return squared(x);
    case Unary::Sqrt: return rising(x, std::sqrt, 0);
    case Unary::Rsqrt: return reciprocal(rising(x, std::sqrt, 0));
    case Unary::Reciprocal: return reciprocal(x);
    case Unary::Log: return rising(x, std::log, 0);
    case Unary::Exp: return {x.low >= 0 ? 1. : 0., std::max(x.high, ordinary), x.nan};
    case Unary::Softplus: return {0, std::max(x.high, ordinary), x.nan};
    case Unary::Sigmoid:
    case Unary::HardSigmoid: return {0, 1, x.nan};
    case Unary::Sign:
    case Unary::Tanh:
    case Unary::Erf: return {x.low >= 0 ? 0. : -1., 1, x.nan};
    case Unary::Sin:
    case Unary::Cos: return {-1, 1, x.nan || x.holdsInfinity()};
    case Unary::Asin:
    case Unary::Acos: return onlyWithin(-1, 1);
    case Unary::Acosh: return onlyWithin(1, infinity);
    case Unary::Atanh:
      return x.holds(1) || x.holds(-1) ? onlyWithin(-1, 1).joinedWith({-infinity, infinity}) : onlyWithin(-1, 1);
    default: return anySign;
  }
}

FloatRange power(const FloatRange& base, const FloatRange& exponent) {
  const bool isWhole = exponent.low == exponent.high && exponent.low == std::floor(exponent.low);
  const bool isEven = isWhole && std::fmod(exponent.low, 2) == 0;
  const FloatRange magnitude = loosened(absolute(base));
  FloatRange result = exponent.low < 0 ? magnitude.joinedWith(loosened(reciprocal(magnitude))) : magnitude;
  if (base.low < 0 && !isEven) result = result.joinedWith(negated(result));
  result.nan = base.nan || exponent.nan || (base.low < 0 && !isWhole);
  return result;
}

FloatRange ofBinary(const Node& node, const FloatRange& a, const FloatRange& b) {
  const bool nan = a.nan || b.nan;
  switch (node.as<Binary>()->kind) {
    case Binary::Add: return sum(a, b);
    case Binary::Sub: return sum(a, negated(b));
    case Binary::Mul: return node.input(0) == node.input(1) ? squared(a) : product(a, b);
    case Binary::Div: return product(a, reciprocal(b));
    case Binary::FloorDiv: return product(a, reciprocal(b)).joinedWith({});
    case Binary::FloorMod:
    case Binary::TruncMod: return {.nan = nan || b.holds(0) || a.holdsInfinity()};
    case Binary::Pow: return power(a, b);
    case Binary::Min: return {std::min(a.low, b.low), std::min(a.high, b.high), nan};
    case Binary::Max: return {std::max(a.low, b.low), std::max(a.high, b.high), nan};
    case Binary::SquaredDifference: return squared(sum(a, negated(b)));
    case Binary::PRelu: return a.joinedWith(product(a, b));
    default: return {.nan = nan};
  }
}

// Max(bias, Select(ReduceMax(bias) > bound, -inf, 0)), which leaves no row all minus infinity.
bool opensEveryRow(const Value* mask) {
  if (!isMadeBy(mask, Binary{Binary::Max})) return false;
  const Value* bias = mask->producer()->input(0);
  const Node* select = mask->producer()->input(1)->producer();
  if (!select || !select->is<Select>() || !isZero(select->input(2))) return false;
  if (!isMadeBy(select->input(0), Binary{Binary::Greater})) return false;
  const Value* largest = select->input(0)->producer()->input();
  return isMadeBy(largest, Reduce{Reduce::Max, {bias->rank() - 1}, true}) && largest->producer()->input() == bias;
}

bool mayMaskWholeRow(const Node& softmax, const std::function<FloatRange(const Value*)>& rangeOfOperand) {
  const Value* x = softmax.input();
  if (!rangeOfOperand(x).holds(-infinity)) return false;
  if (!isMadeBy(x, Binary{Binary::Add}) || softmax.as<Softmax>()->axis != x->rank() - 1) return true;
  const Node& sum = *x->producer();
  const auto isSafe = [&](size_t mask, size_t scores) {
    return opensEveryRow(sum.input(mask)) && !rangeOfOperand(sum.input(scores)).holdsInfinity();
  };
  return !isSafe(0, 1) && !isSafe(1, 0);
}

FloatRange beforeActivation(const Node& node, const std::function<FloatRange(const Value*)>& rangeOfOperand) {
  if (node.is<GroupedAttention>() && node.inputs().size() > 3) {
    const FloatRange bias = rangeOfOperand(node.input(3));
    return {.nan = bias.nan || bias.holds(infinity) || (bias.holds(-infinity) && !opensEveryRow(node.input(3)))};
  }
  if (node.inputs().empty() || sumsProducts(node)) return {};
  const FloatRange x = rangeOfOperand(node.input());
  if (const auto* unary = node.as<Unary>()) return ofUnary(unary->kind, x);
  if (node.is<Binary>()) return ofBinary(node, x, rangeOfOperand(node.input(1)));
  if (const auto* clip = node.as<Clip>()) return clamped(x, clip->range);
  if (const auto* softmax = node.as<Softmax>()) {
    const bool nan = x.nan || x.holds(infinity) || mayMaskWholeRow(node, rangeOfOperand);
    return softmax->log ? FloatRange{std::min(x.low, -ordinary), 0, nan} : FloatRange{0, 1, nan};
  }
  if (node.is<Reduce>() || node.is<Pool>()) return loosened(sum(x, x));

  std::optional<FloatRange> operands;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    if (!node.op().holdsData(slot)) continue;
    const FloatRange operand = rangeOfOperand(node.input(slot));
    operands = operands.value_or(operand).joinedWith(operand);
  }
  const bool keepsElements = node.op().kind().moves > 0 || node.is<Select>() || node.is<Cast>();
  const bool mayAddZeros = node.is<Pad>() && node.inputs().size() == 1;
  return keepsElements && !mayAddZeros ? operands.value_or(x) : operands.value_or(x).joinedWith({});
}

}  // namespace

bool FloatRange::holdsInfinity() const { return std::isinf(low) || std::isinf(high); }

FloatRange FloatRange::joinedWith(const FloatRange& other) const {
  return {std::min(low, other.low), std::max(high, other.high), nan || other.nan};
}

FloatRange rangeOf(const Constant& constant) {
  constexpr int64_t slab = 1 << 16;
  if (constant.count() == 0 || constant.element().isQuantized()) return {};
  if (const std::optional<double> value = constant.uniformValue(); value && !std::isnan(*value))
    return {*value, *value};
  FloatRange range{infinity, -infinity};
  const Constant flat = constant.reshaped({constant.count()});
  for (int64_t begin = 0; begin < flat.count(); begin += slab)
    for (const double element : flat.rows(begin, std::min(begin + slab, flat.count())).reals())
      range = {std::min(range.low, element), std::max(range.high, element), range.nan || std::isnan(element)};
  return range.low <= range.high ? range : FloatRange{.nan = true};
}

bool sumsProducts(const Node& node) {
  return node.op().traits().isLayer || node.is<MatMul>() || node.is<Normalize>() || node.is<Einsum>() ||
         node.is<Attention>() || node.is<GroupedAttention>() || node.is<Rotary>() || node.is<Recurrent>();
}

FloatRange rangeOfResults(const Node& node, const std::function<FloatRange(const Value*)>& rangeOfOperand) {
  return clamped(beforeActivation(node, rangeOfOperand), activationOf(node.op()).value_or(Clamp()));
}

}  // namespace ferry
