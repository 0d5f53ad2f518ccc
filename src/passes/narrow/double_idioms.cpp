#include "passes/narrow/double_idioms.h"

#include <cmath>

#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "ops/normalization.h"

namespace ferry {
namespace {

using enum DType;

// The int32 that a float64 holds, if it is a Cast of one or a whole constant.
Value* asInt32(Builder& b, Value* value) {
  if (value->producedBy<Cast>()) {
    const Expr source(b, value->producer()->input());
    const bool fits = isInteger(source->dtype()) && (byteSize(source->dtype()) < 4 || source->dtype() == Int32);
    return fits ? static_cast<Value*>(source.cast(Int32)) : nullptr;
  }
  const std::optional<double> number = value->constant() ? value->constant()->uniformValue() : std::nullopt;
  const bool isWhole = number && std::abs(*number) <= INT32_MAX && *number == std::floor(*number);
  return isWhole ? static_cast<Value*>(Expr(b, value).cast(Int32)) : nullptr;
}

bool isPowerOfTwo(const Value* value) {
  int exponent = 0;
  return value->constant() && std::frexp(value->constant()->uniformValue().value_or(0), &exponent) == 0.5;
}

// Python's int(ceil(a / b)) on integers. A float64 quotient of two int32 never rounds across a whole number.
Rule divideIntegers() {
  const Capture x, divisor, factor, floored, raised;
  const Pattern quotient = either(x / divisor, x * constant(factor));
  const Pattern rounded = either(as(floored, unary(Unary::Floor, quotient)), as(raised, unary(Unary::Ceil, quotient)));
  const auto rewrite = [=](const Match& m, Builder& b) -> Rewritten {
    const DType to = m.root().output()->dtype();
    if (m[x]->dtype() != Float64 || (to != Int32 && to != Int64) || (m[factor] && !isPowerOfTwo(m[factor]))) return {};
    Value* top = asInt32(b, m[x]);
    Value* bottom = asInt32(b, m[factor] ? 1 / Expr(b, m[factor]) : m[divisor]);
    if (!top || !bottom) return {};
    const Expr dividend(b, top);
    if (!m[floored] && !m[raised]) return dividend.binary(Binary::Div, bottom).cast(to);
    const Expr floor = dividend.binary(Binary::FloorDiv, bottom);
    if (m[floored]) return floor.cast(to);
    return (floor + dividend.binary(Binary::FloorMod, bottom).binary(Binary::NotEqual, 0.0).cast(Int32)).cast(to);
  };
  return {.name = "divide-integers",
          .pattern = op<Cast>(either(rounded, quotient)),
          .rewrite = rewrite,
          .allowsSharing = true};
}

bool comesFromFloat32(const Value* value) {
  return value->dtype() == Float64 && value->producedBy<Cast>() && value->producer()->input()->dtype() == Float32;
}

// No float32 lies between a threshold and its neighbour on the side that the comparison leaves out.
Rule roundThreshold(Binary::Kind kind) {
  const Capture x, threshold;
  const auto rewrite = [=](const Match& m, Builder& b) -> Rewritten {
    if (!comesFromFloat32(m[x])) return {};
    const bool isOnRight = m.root().input(1) == m[threshold];
    const bool roundsUp = (kind == Binary::Less || kind == Binary::GreaterEqual) == isOnRight;
    const std::vector<double> exact = m[threshold]->constant()->reals();
    std::vector<double> rounded = m[threshold]->constant()->converted(Float32).reals();
    for (size_t i = 0; i < exact.size(); ++i)
      if (roundsUp ? rounded[i] < exact[i] : rounded[i] > exact[i])
        rounded[i] = std::nextafter(static_cast<float>(rounded[i]), roundsUp ? INFINITY : -INFINITY);
    Values operands{m.node(x).input(),
                    b.constant(Tensor::ofReals(Float32, m[threshold]->constant()->shape(), rounded))};
    if (!isOnRight) std::swap(operands[0], operands[1]);
    return b.add(m.root().op(), operands);
  };
  return {"round-threshold", either(binary(kind, x, constant(threshold)), binary(kind, constant(threshold), x)),
          rewrite};
}

// Scores are masked with the lowest float64. Beside any float32 that is as good as minus infinity, and a row that has
// nothing else comes out even.
Rule maskWithinFloat32() {
  const Capture condition, scores, fill;
  const Pattern masked =
      either(op<Select>(condition, scores, constant(fill)), op<Select>(condition, constant(fill), scores));
  return {"mask-within-float32", op<Softmax>(masked), [=](const Match& m, Builder& b) -> Rewritten {
            const Softmax& softmax = *m.root().as<Softmax>();
            const double lowest = m[fill]->constant()->uniformValue().value_or(0);
            if (!comesFromFloat32(m[scores]) || softmax.log || !std::isfinite(lowest) || lowest > 2 * lowestOf(Float32))
              return {};
            const bool keepsIfTrue = m.root().input()->producer()->input(1) == m[scores];
            const Expr given = Expr(b, m[condition]).broadcast(m.root().output()->shape());
            const Expr isKept = keepsIfTrue ? given : given.unary(Unary::Not);
            const Expr x(b, m.node(scores).input());
            const Expr filler = isKept.reduce(Reduce::Any, {softmax.axis}).select(x.like(-Clamp::unbounded), x.like(0));
            return isKept.select(x, filler).cast(Float64).apply(softmax);
          }};
}

}  // namespace

std::span<const Rule> doubleIdioms() {
  static const std::vector<Rule> rules{divideIntegers(),
                                       roundThreshold(Binary::Less),
                                       roundThreshold(Binary::LessEqual),
                                       roundThreshold(Binary::Greater),
                                       roundThreshold(Binary::GreaterEqual),
                                       maskWithinFloat32()};
  return rules;
}

}  // namespace ferry
