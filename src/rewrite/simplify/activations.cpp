// Raises the activation functions that exporters take apart. A target that lacks one decomposes it again.
#include <numbers>

#include "ops/formulas/expr.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

Pattern clipped(const Pattern& x, Clamp range) { return exactly(Clip{range}, {x}); }

Pattern dividedBy(const Pattern& x, double divisor) { return either(x * (1 / divisor), x / divisor); }

Rule raisePRelu() {
  const Capture x, slope, negatedSlope;
  const Pattern below = clipped(x, {.max = 0}) * constant(slope);
  const Pattern mirrored = clipped(unary(Unary::Neg, x), Clamp::relu()) * constant(negatedSlope);
  const Pattern selected = op<Select>(binary(Binary::Greater, x, 0.0), x, x * constant(slope));
  return {"raise-prelu", either(clipped(x, Clamp::relu()) + either(below, mirrored), selected),
          [=](const Match& m, Builder& b) -> Rewritten {
            if (!isFloat(m[x]->dtype()) || m[x]->type() != m.root().output()->type()) return {};
            return Expr(b, m[x]).binary(Binary::PRelu, m[slope] ? Expr(b, m[slope]) : -Expr(b, m[negatedSlope]));
          }};
}

Rule raiseLeakyRelu() {
  const Capture x, slope;
  return {"raise-leaky-relu", binary(Binary::Max, x, x * constant(slope)),
          [=](const Match& m, Builder& b) -> Rewritten {
            const double number = m[slope]->constant()->uniformValue().value_or(0);
            return isFloat(m[x]->dtype()) && number > 0 && number < 1 ? b.add(LeakyRelu{number}, {m[x]}) : Rewritten();
          }};
}

}  // namespace

std::vector<Simplification> activationsSimplifications() {
  const Capture x;
  const auto raise = [&](Unary::Kind kind, const Pattern& pattern) {
    return Rule{"raise-activation", pattern, [=](const Match& m, Builder& b) {
                  return isFloat(m[x]->dtype()) ? Expr(b, m[x]).unary(kind) : Rewritten();
                }};
  };
  const Pattern relu6 = clipped(x + 3.0, Clamp::relu6());
  const Pattern erf = unary(Unary::Erf, dividedBy(x, std::numbers::sqrt2));
  const Pattern erfc = unary(
      Unary::Erfc, either(dividedBy(unary(Unary::Neg, x), std::numbers::sqrt2), dividedBy(x, -std::numbers::sqrt2)));
  const Pattern cubicTerm = either(unary(Unary::Square, x) * x * 0.044715, x * x * x * 0.044715);
  const Pattern tanh = unary(Unary::Tanh, (x + cubicTerm) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi));
  return {
      raise(Unary::Swish, x * unary(Unary::Sigmoid, x)),
      raise(Unary::Mish, x * unary(Unary::Tanh, unary(Unary::Softplus, x))),
      raise(Unary::HardSwish, x * unary(Unary::HardSigmoid, x)),
      raise(Unary::HardSwish, dividedBy(x * relu6, 6)),
      raise(Unary::HardSigmoid, dividedBy(relu6, 6)),
      raise(Unary::HardSigmoid, clipped(dividedBy(x, 6) + 0.5, {0, 1})),
      raise(Unary::Gelu, x * (erf + 1.0) * 0.5),
      raise(Unary::Gelu, x * erfc * 0.5),
      raise(Unary::GeluTanh, x * (tanh + 1.0) * 0.5),
      raisePRelu(),
      raiseLeakyRelu(),
  };
}

}  // namespace ferry
