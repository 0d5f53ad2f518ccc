// Drops nodes that give their operand back.
#include <algorithm>

#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "ops/resampling.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

// Given that the result has the operand's type.
bool changesNothing(const Op& op) {
  if (const auto* transpose = op.as<Transpose>()) return isIdentity(transpose->permutation);
  if (const auto* slice = op.as<Slice>()) {
    for (size_t axis = 0; axis < slice->steps.size(); ++axis)
      if (slice->steps[axis] != 1 && slice->shape[axis] != 1) return false;
    return true;
  }
  if (const auto* clip = op.as<Clip>()) return clip->range.isNone();
  if (const auto* resize = op.as<Resize>())
    return resize->coordinates < Resize::Coordinates::TfHalfPixelForNearest &&
           std::ranges::count(resize->scales, 1.0) == std::ssize(resize->scales);
  return op.as<Identity>() || op.as<Reshape>() || op.as<Broadcast>() || op.as<Tile>() || op.as<Pad>() ||
         op.as<Concat>() || op.as<Split>() || op.as<Cast>() || op.as<Quantize>() || op.as<Reinterpret>();
}

// The operand, if it has the result's type: a constant may have broadcast it to more.
Rewritten ifSameType(const Match& m, Value* operand) {
  return m.root().outputs().size() == 1 && operand->type() == m.root().output()->type() ? operand : Rewritten();
}

Rule dropNoOp() {
  const auto rewrite = [](const Match& m, Builder&) -> Rewritten {
    const bool isKnown = m.root().input()->type().isRanked() || m.root().is<Identity>() || m.root().is<Cast>();
    return isKnown ? ifSameType(m, m.root().input()) : Rewritten();
  };
  return {.name = "drop-no-op", .pattern = opPattern(nullptr, {}, changesNothing), .rewrite = rewrite, .isExact = true};
}

Rule dropNeutralOperand() {
  const Capture x;
  const Pattern arithmetic =
      either(either(x + 0.0, x - 0.0), either(either(x * 1.0, x / 1.0), binary(Binary::Pow, x, 1.0)));
  const Pattern pattern = either(arithmetic, either(binary(Binary::And, x, 1.0), binary(Binary::And, 1.0, x)));
  return {"drop-neutral-operand", pattern,
          [=](const Match& m, Builder&) { return m[x]->type().isRanked() ? ifSameType(m, m[x]) : Rewritten(); }};
}

Rule dropSettledSelect() {
  const Capture condition, ifTrue, ifFalse;
  return {"drop-settled-select", op<Select>(constant(condition), ifTrue, ifFalse),
          [=](const Match& m, Builder& b) -> Rewritten {
            const std::optional<double> choice = m[condition]->constant()->uniformValue();
            if (!choice) return {};
            return Expr(b, m[*choice != 0 ? ifTrue : ifFalse]).broadcast(m.root().output()->shape());
          }};
}

Rule dropReductionOfOne() {
  const Capture x;
  return {"drop-reduction-of-one", op<Reduce>(x), [=](const Match& m, Builder& b) -> Rewritten {
            if (elementCount(permuted(m[x]->shape(), m.root().as<Reduce>()->axes)) != 1) return {};
            return Expr(b, m[x]).reshape(m.root().output()->shape());
          }};
}

Rule dropEmptyParts() {
  const auto rewrite = [](const Match& m, Builder& b) -> Rewritten {
    const int64_t axis = m.root().as<Concat>()->axis;
    Values parts = m.root().inputs();
    if (std::erase_if(parts, [&](const Value* part) { return part->dim(axis) == 0; }) == 0 || parts.empty()) return {};
    return b.add(m.root().op(), parts);
  };
  return {.name = "drop-empty-parts", .pattern = op<Concat>(), .rewrite = rewrite, .isExact = true};
}

}  // namespace

std::vector<Simplification> identitiesSimplifications() {
  return {dropNoOp(), dropNeutralOperand(), dropSettledSelect(), dropReductionOfOne(), dropEmptyParts()};
}

}  // namespace ferry
