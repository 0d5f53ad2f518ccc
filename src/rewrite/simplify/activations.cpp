// Raises the activation functions that exporters take apart. A target that lacks one decomposes it again.
#include <numbers>

#include "ops/support/expr.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

Pattern clipped(const Pattern& x, Clamp range) {
  return opPattern(&kindOf<Clip>, {x}, [range](const Op& op) { return op.as<Clip>()->range == range; });
}

Pattern dividedBy(const Pattern& x, double divisor) { return either(x * (1 / divisor), x / divisor); }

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
      raise(Unary::GeluTanh, x * (tanh + 1.0) * 0.5),
  };
}

}  // namespace ferry
