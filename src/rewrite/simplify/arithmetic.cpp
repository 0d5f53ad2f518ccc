// Gives arithmetic one spelling, so that each later pattern needs only one.
#include <algorithm>

#include "ops/formulas/expr.h"
#include "rewrite/analysis/exactness.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

// Far enough from both ends of float32 that a product or a reciprocal cannot leave it.
constexpr double mostFactor = 1e18;
// A larger term may be there to round by, as in (x + 2^23) - 2^23.
constexpr double mostTerm = 1e3;

bool mayRoundOtherwise(const Match& m, const Value* x) { return isNoisy(x) && !feedsThreshold(m.root().output()); }

Rule multiplyInsteadOfDivide() {
  const Capture x, divisor;
  return {"multiply-instead-of-divide", x / constant(divisor), [=](const Match& m, Builder& b) -> Rewritten {
            if (!mayRoundOtherwise(m, m[x]) || !isWithin(m[divisor], mostFactor)) return {};
            const Expr factor = 1 / Expr(b, m[divisor]);
            return isWithin(factor, mostFactor) ? Expr(b, m[x]) * factor : Rewritten();
          }};
}

Rule addInsteadOfSubtract() {
  const Capture x, amount;
  return {"add-instead-of-subtract", x - constant(amount), [=](const Match& m, Builder& b) -> Rewritten {
            return isFloat(m[x]->dtype()) ? Expr(b, m[x]) + -Expr(b, m[amount]) : Rewritten();
          }};
}

Rule mergeConstants(Binary::Kind kind) {
  const Capture x, first, second;
  return {"merge-constants", binary(kind, binary(kind, x, constant(first)), constant(second)),
          [=](const Match& m, Builder& b) -> Rewritten {
            const double most = kind == Binary::Add ? mostTerm : mostFactor;
            if (!mayRoundOtherwise(m, m[x]) || !isWithin(m[first], most) || !isWithin(m[second], most)) return {};
            const Expr both = Expr(b, m[first]).binary(kind, m[second]);
            if (!both->constant() ||
                both->constant()->count() > std::max(m[first]->constant()->count(), m[second]->constant()->count()))
              return {};
            return Expr(b, m[x]).binary(kind, both);
          }};
}

Rule clipInsteadOfBound(Binary::Kind kind) {
  const Capture x, bound;
  return {"clip-instead-of-bound", binary(kind, x, constant(bound)), [=](const Match& m, Builder& b) -> Rewritten {
            const std::optional<double> number = m[bound]->constant()->uniformValue();
            if (!number || m[x]->dtype() != DType::Float32) return {};
            return Expr(b, m[x]).clip(kind == Binary::Max ? Clamp{.min = *number} : Clamp{.max = *number});
          }};
}

Rule mergeClips() {
  const Capture x;
  return {"merge-clips", op<Clip>(op<Clip>(x)), [=](const Match& m, Builder& b) -> Rewritten {
            const Clamp first = m.root().input()->producedBy<Clip>()->range;
            const Clamp second = m.root().as<Clip>()->range;
            const Clamp both{std::max(first.min, second.min), std::min(first.max, second.max)};
            return both.min <= both.max ? Expr(b, m[x]).clip(both) : Rewritten();
          }};
}

Rule leakInsteadOfPRelu() {
  const Capture x, slope;
  return {"leak-instead-of-prelu", binary(Binary::PRelu, x, constant(slope)),
          [=](const Match& m, Builder& b) -> Rewritten {
            const std::optional<double> number = m[slope]->constant()->uniformValue();
            return number && isFloat(m[x]->dtype()) ? b.add(LeakyRelu{*number}, {m[x]}) : Rewritten();
          }};
}

}  // namespace

std::vector<Simplification> arithmeticSimplifications() {
  const Capture x;
  const auto becomes = [&](const Pattern& pattern, Unary::Kind kind) {
    return Rule{"name-the-function", pattern, [=](const Match& m, Builder& b) {
                  return isFloat(m[x]->dtype()) ? Expr(b, m[x]).unary(kind) : Rewritten();
                }};
  };
  const auto cube = [=](const Match& m, Builder& b) { return Expr(b, m[x]) * Expr(b, m[x]) * Expr(b, m[x]); };
  return {
      multiplyInsteadOfDivide(),
      addInsteadOfSubtract(),
      mergeConstants(Binary::Add),
      mergeConstants(Binary::Mul),
      clipInsteadOfBound(Binary::Max),
      clipInsteadOfBound(Binary::Min),
      mergeClips(),
      leakInsteadOfPRelu(),
      becomes(either(x * x, binary(Binary::Pow, x, 2.0)), Unary::Square),
      becomes(binary(Binary::Pow, x, 0.5), Unary::Sqrt),
      becomes(binary(Binary::Pow, x, -0.5), Unary::Rsqrt),
      becomes(either(1.0 / x, binary(Binary::Pow, x, -1.0)), Unary::Reciprocal),
      becomes(unary(Unary::Reciprocal, unary(Unary::Sqrt, x)), Unary::Rsqrt),
      {"multiply-instead-of-cube", binary(Binary::Pow, x, 3.0), cube},
  };
}

}  // namespace ferry
