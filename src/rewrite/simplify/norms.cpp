// Raises softmax and the norms, and gives those the scale and bias that follow.
#include "ops/formulas/expr.h"
#include "ops/normalization.h"
#include "rewrite/analysis/exactness.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

Pattern reduced(Reduce::Kind kind, const Pattern& x) {
  return opPattern(&kindOf<Reduce>, {x},
                   [kind](const Op& op) { return op.as<Reduce>()->kind == kind && op.as<Reduce>()->keepsAxes; });
}

// With or without the reduced axes.
Pattern anyReduced(Reduce::Kind kind, const Pattern& x) {
  return opPattern(&kindOf<Reduce>, {x}, [kind](const Op& op) { return op.as<Reduce>()->kind == kind; });
}

Pattern meanOf(const Pattern& x) { return reduced(Reduce::Mean, x); }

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

// Keras and TensorFlow: x * factor + (bias - mean * factor), where the factor is scale / deviation.
Rule raiseFromMoments() {
  const Capture x, mean, variance, epsilon, scale, bias, factor;
  const Pattern squares =
      either(binary(Binary::SquaredDifference, x, as(mean, meanOf(x))), unary(Unary::Square, x - as(mean, meanOf(x))));
  const Pattern inverse = unary(Unary::Rsqrt, as(variance, meanOf(squares)) + constant(epsilon));
  const Pattern scaled = x * as(factor, either(inverse, inverse * constant(scale)));
  const Pattern negated = unary(Unary::Neg, mean) * factor;
  const Pattern pattern =
      either(scaled + (constant(bias) - mean * factor), either(scaled + negated + constant(bias), scaled + negated));
  return {"raise-from-moments", pattern, [=](const Match& m, Builder& b) -> Rewritten {
            const std::optional<double> number = m[epsilon]->constant()->uniformValue();
            if (!number || axesOf(m[mean]) != axesOf(m[variance]) || m[x]->type() != m.root().output()->type())
              return {};
            Expr y = Expr(b, m[x]).apply(Normalize{Normalize::Standard, axesOf(m[mean]), *number});
            if (m[scale]) y = y * Expr(b, m[scale]);
            return m[bias] ? y + Expr(b, m[bias]) : y;
          }};
}

// Flax: the variance is max(mean(x^2) - mean(x)^2, 0), and the reduced axes are put back afterwards.
Rule raiseFromPowers() {
  const Capture x, mean, power, centre, inverse, epsilon, scale;
  const auto reshaped = [](const Pattern& inner) { return either(op<Reshape>(inner), inner); };
  const Pattern spread = as(power, anyReduced(Reduce::Mean, unary(Unary::Square, x))) - unary(Unary::Square, mean);
  const Pattern variance = either(exactly(Clip{Clamp::relu()}, {spread}), spread);
  const Pattern normal = (x - as(centre, reshaped(as(mean, anyReduced(Reduce::Mean, x))))) *
                         as(inverse, unary(Unary::Rsqrt, reshaped(variance) + constant(epsilon)));
  return {"raise-from-powers", either(normal * constant(scale), normal), [=](const Match& m, Builder& b) -> Rewritten {
            const std::optional<double> number = m[epsilon]->constant()->uniformValue();
            Shape kept = m[x]->shape();
            for (const int64_t axis : axesOf(m[mean])) kept[axis] = 1;
            if (!number || m.node(mean).op() != m.node(power).op() || m[centre]->shape() != kept ||
                m[inverse]->shape() != kept)
              return {};
            const Expr y = Expr(b, m[x]).apply(Normalize{Normalize::Standard, axesOf(m[mean]), *number});
            return m[scale] ? y * Expr(b, m[scale]) : y;
          }};
}

// JAX spells a mean as a sum and a factor.
Rule raiseMean() {
  const Capture x, sum, factor, divisor;
  const Pattern total = as(sum, anyReduced(Reduce::Sum, x));
  return {"raise-mean", either(total * constant(factor), total / constant(divisor)),
          [=](const Match& m, Builder& b) -> Rewritten {
            const Dim count = elementCount(permuted(m[x]->shape(), axesOf(m[sum])));
            const std::optional<double> number = (m[factor] ? m[factor] : m[divisor])->constant()->uniformValue();
            if (!number || !count.isStatic() || m[x]->dtype() != DType::Float32 || feedsThreshold(m.root().output()))
              return {};
            const auto exact = static_cast<float>(count.value());
            if (*number != (m[factor] ? 1 / exact : exact)) return {};
            return Expr(b, m[x]).reduce(Reduce::Mean, axesOf(m[sum]), m.node(sum).as<Reduce>()->keepsAxes);
          }};
}

// x * rsqrt(max(sum(x^2), epsilon))
Rule raiseL2() {
  const Capture x, sum, bounded;
  const Pattern total = as(sum, reduced(Reduce::Sum, unary(Unary::Square, x)));
  return {"raise-l2-norm", x * unary(Unary::Rsqrt, as(bounded, op<Clip>(total))),
          [=](const Match& m, Builder& b) -> Rewritten {
            const Clamp range = m.node(bounded).as<Clip>()->range;
            if (range.min < 0 || range.max != Clamp::unbounded) return {};
            return b.add(Normalize{Normalize::L2, axesOf(m[sum]), range.min}, {m[x]});
          }};
}

Rule raiseSoftmax() {
  const Capture x, largest, powers, sum;
  const Pattern shifted = as(powers, unary(Unary::Exp, x - as(largest, reduced(Reduce::Max, x))));
  return {"raise-softmax", shifted / as(sum, reduced(Reduce::Sum, powers)),
          [=](const Match& m, Builder& b) -> Rewritten {
            const Ints& axes = axesOf(m[sum]);
            return axes.size() == 1 && axes == axesOf(m[largest]) ? b.add(Softmax{axes[0]}, {m[x]}) : Rewritten();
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
  return {raiseRms(), raiseStandard(), raiseFromMoments(),     raiseFromPowers(),     raiseMean(),
          raiseL2(),  raiseSoftmax(),  absorb(Binary::Mul, 1), absorb(Binary::Add, 2)};
}

}  // namespace ferry
