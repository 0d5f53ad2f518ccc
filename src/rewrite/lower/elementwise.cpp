// For elementwise kernels that do not broadcast, fuse no activation, or are missing.
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "rewrite/axes/regrouping.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

bool isElementwise(const Node& node) {
  const std::optional<Regrouping> axes = Regrouping::of(node);
  return axes && axes->acting().empty() && node.inputs().size() > 1 && node.op().kind().moves == 0;
}

Values alignRanks(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (!isElementwise(node)) return {};
  Values inputs = node.inputs();
  for (Value*& input : inputs) input = Expr(b, input).reshape(padded(input->shape(), node.output()->rank()));
  return inputs == node.inputs() ? Values() : b.addAll(node.op(), inputs);
}

// This also lets all axes merge, where broadcasting keeps too many apart.
Values broadcastOperands(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (!isElementwise(node)) return {};
  Values inputs = node.inputs();
  for (Value*& input : inputs) input = Expr(b, input).broadcast(node.output()->shape());
  return inputs == node.inputs() ? Values() : b.addAll(node.op(), inputs);
}

Values broadcastToMergeAxes(Builder& b, const Node& node, const Refusal& refusal) {
  return node.output()->rank() > refusal.maxRank ? broadcastOperands(b, node, refusal) : Values();
}

// Whether a quantized element saturates within the range anyway.
bool staysWithin(const Element& element, Clamp range) {
  if (!element.isPerTensor()) return false;
  const Ints ends = Tensor::ofReals(DType::Float64, {4}, {range.min, range.max, -Clamp::unbounded, Clamp::unbounded})
                        .converted(element)
                        .ints();
  return ends[0] == ends[2] && ends[1] == ends[3];
}

// Clipping commutes with quantizing, so both steps may have the result's scale.
Values splitActivation(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Clamp range = activationOf(node.op()).value_or(Clamp());
  if (range.isNone()) return {};
  const Expr plain(b, b.add(withActivation(node.op(), {}), node.inputs()));
  return {staysWithin(plain->element(), range) ? plain : plain.clip(range)};
}

Values clipByMinAndMax(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Element& element = node.input()->element();
  if (!element.isQuantized() || element != node.output()->element()) return {};
  if (staysWithin(element, node.as<Clip>()->range)) return {node.input()};
  return node.op().decompose(b, node.inputs());
}

Values arcTangentOfRatio(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (node.as<Unary>()->kind != Unary::Atan) return {};
  return {Expr(b, node.input()).binary(Binary::Atan2, 1)};
}

Values mirrorComparison(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Binary::Kind kind = node.as<Binary>()->kind;
  if (kind != Binary::Less && kind != Binary::LessEqual) return {};
  return {Expr(b, node.input(1)).binary(kind == Binary::Less ? Binary::Greater : Binary::GreaterEqual, node.input(0))};
}

// Both tests are needed for a NaN to fail, whichever operand Min and Max give for it.
Values lessByBounds(Builder& b, const Node& node, const Refusal& refusal) {
  if (node.as<Binary>()->kind != Binary::Less || refusal.limit != Limit::Op) return {};
  const Expr x(b, node.input(0));
  const Expr y(b, node.input(1));
  const Expr isLowest = x.binary(Binary::Min, y).binary(Binary::Equal, x);
  const Expr isHighest = x.binary(Binary::Max, y).binary(Binary::Equal, y);
  return {isLowest.binary(Binary::And, isHighest).binary(Binary::And, x.binary(Binary::NotEqual, y))};
}

// Only NaN differs from itself. A shader compiler folds that test away, but not the one against a bound.
Values nanByBound(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  if (node.as<Binary>()->kind != Binary::NotEqual || node.input(1) != x || !isFloat(x->dtype())) return {};
  return {x.binary(Binary::LessEqual, Clamp::unbounded).unary(Unary::Not)};
}

Values selectByArithmetic(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr condition(b, node.input(0));
  const Expr ifTrue(b, node.input(1));
  const Expr ifFalse(b, node.input(2));
  if (isInteger(ifTrue->dtype())) return {condition.cast(ifTrue->dtype()) * (ifTrue - ifFalse) + ifFalse};
  if (ifTrue->dtype() != DType::Bool) return {};
  return {condition.binary(Binary::And, ifTrue)
              .binary(Binary::Or, condition.unary(Unary::Not).binary(Binary::And, ifFalse))};
}

// Floats cannot be blended: an infinity on the side that is not taken would turn into NaN.
Values selectByGathering(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Shape& shape = node.output()->shape();
  const auto flat = [&](size_t slot) { return Expr(b, node.input(slot)).broadcast(shape).reshape({-1}); };
  const Dim count = elementCount(shape);
  const Expr positions = flat(0).cast(DType::Int32) * sizeScalar(b, count, DType::Int32) + iota(b, count);
  return {concat(b, {flat(2), flat(1)}, 0).apply(Gather(), {positions}).reshape(shape)};
}

}  // namespace

std::vector<Lowering> elementwiseLowerings() {
  return {{"align-ranks", nullptr, Limit::Broadcast, alignRanks, true, true},
          {"broadcast-operands", nullptr, Limit::Broadcast, broadcastOperands, true},
          {"split-activation", nullptr, Limit::Activation, splitActivation, true},
          {"clip-by-min-and-max", &kindOf<Clip>, Limit::Any, clipByMinAndMax, true},
          {"arc-tangent-of-ratio", &kindOf<Unary>, Limit::Op, arcTangentOfRatio},
          {"mirror-comparison", &kindOf<Binary>, Limit::Op, mirrorComparison, true, true},
          {"nan-by-bound", &kindOf<Binary>, Limit::Attribute, nanByBound},
          {"less-by-bounds", &kindOf<Binary>, Limit::Any, lessByBounds},
          {"broadcast-to-merge-axes", &kindOf<Binary>, Limit::Any, broadcastToMergeAxes, true},
          {"broadcast-to-merge-axes", &kindOf<Select>, Limit::Any, broadcastToMergeAxes, true},
          {"select-by-arithmetic", &kindOf<Select>, Limit::Any, selectByArithmetic},
          {"select-by-gathering", &kindOf<Select>, Limit::Any, selectByGathering}};
}

}  // namespace ferry
