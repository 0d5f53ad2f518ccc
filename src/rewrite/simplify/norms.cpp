// Raises layer, instance and RMS norm, and gives them the scale and bias that follow.
#include "ops/normalization.h"
#include "ops/support/expr.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

Pattern meanOf(const Pattern& x) {
  return opPattern(&kindOf<Reduce>, {x},
                   [](const Op& op) { return op.as<Reduce>()->kind == Reduce::Mean && op.as<Reduce>()->keepsAxes; });
}

const Ints& axesOf(const Value* mean) { return mean->producedBy<Reduce>()->axes; }

// x / sqrt(mean(x^2) + epsilon)
Rule raiseRms() {
  const Capture x, power, epsilon;
  const Pattern padded = as(power, meanOf(unary(Unary::Square, x))) + constant(epsilon);
  return {"raise-rms-norm", either(x / unary(Unary::Sqrt, padded), x * unary(Unary::Rsqrt, padded)),
          [=](const Match& m, Builder& b) -> Rewritten {
            const std::optional<double> number = m[epsilon]->constant()->uniformValue();
            return number ? b.add(Normalize{Normalize::Rms, axesOf(m[power]), *number}, {m[x]}) : Rewritten();
          }};
}

// The RMS norm of x - mean(x).
Rule raiseStandard() {
  const Capture x, mean;
  return {"raise-standard-norm", op<Normalize>(x - as(mean, meanOf(x))), [=](const Match& m, Builder& b) -> Rewritten {
            const auto& norm = *m.root().as<Normalize>();
            if (norm.kind != Normalize::Rms || norm.axes != axesOf(m[mean])) return {};
            return b.add(Normalize{Normalize::Standard, norm.axes, norm.epsilon}, {m[x]});
          }};
}

Rule absorb(Binary::Kind kind, size_t operandCount) {
  const Capture norm, operand;
  return {"absorb-into-norm", binary(kind, as(norm, op<Normalize>()), constant(operand)),
          [=](const Match& m, Builder& b) -> Rewritten {
            Values operands = m.node(norm).inputs();
            if (operands.size() != operandCount || m[norm]->type() != m.root().output()->type()) return {};
            operands.push_back(m[operand]);
            return b.add(m.node(norm).op(), operands);
          }};
}

}  // namespace

std::vector<Simplification> normsSimplifications() {
  return {raiseRms(), raiseStandard(), absorb(Binary::Mul, 1), absorb(Binary::Add, 2)};
}

}  // namespace ferry
