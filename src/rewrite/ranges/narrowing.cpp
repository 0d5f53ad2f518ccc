#include "rewrite/ranges/narrowing.h"

#include <algorithm>

#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/unary.h"

namespace ferry {
namespace {

constexpr double largestExactFloat = 0x1p24;

bool hasActivation(const Node& node) { return !activationOf(node.op()).value_or(Clamp()).isNone(); }

bool sumsTerms(const Node& node) {
  if (const auto* reduce = node.as<Reduce>()) return reduce->kind == Reduce::Sum;
  if (const auto* scatter = node.as<ScatterNd>()) return scatter->combine == Combine::Add;
  return node.is<CumSum>() || node.is<MatMul>() || node.op().traits().isLayer;
}

bool isReduction(const Node& node, Reduce::Kind kind) { return node.is<Reduce>() && node.as<Reduce>()->kind == kind; }

}  // namespace

Values dataOf(const Node& node) {
  Values data;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot)
    if (node.op().holdsData(slot)) data.push_back(node.input(slot));
  return data;
}

Values withData(const Node& node, const std::function<Value*(Value*)>& change) {
  Values operands = node.inputs();
  for (size_t slot = 0; slot < operands.size(); ++slot)
    if (node.op().holdsData(slot)) operands[slot] = change(operands[slot]);
  return operands;
}

bool keepsLowBits(const Node& node, ValueRanges& ranges) {
  if (hasActivation(node)) return false;
  if (const auto* unary = node.as<Unary>()) return contains({Unary::Neg, Unary::Square, Unary::BitNot}, unary->kind);
  const auto* binary = node.as<Binary>();
  if (!binary) return node.op().traits().onlyMoves || sumsTerms(node) || isReduction(node, Reduce::Prod);
  if (binary->kind == Binary::ShiftLeft) return ranges.of(node.input(1)).isWithin({0, 31});
  return binary->isAnyOf({Binary::Add, Binary::Sub, Binary::Mul, Binary::SquaredDifference, Binary::BitAnd,
                          Binary::BitOr, Binary::BitXor});
}

bool showsRounding(const Node& node) {
  const auto keepsType = [&](const Value* result) {
    return std::ranges::contains(node.inputs(), result->dtype(), &Value::dtype);
  };
  return !std::ranges::all_of(node.outputs(), keepsType) || (node.is<Unary>() && node.as<Unary>()->rounds());
}

bool isExactInInt32(const Node& node, ValueRanges& ranges) {
  const auto fits = [&](const Value* value) { return !isInteger(value->dtype()) || ranges.fitsInt32(value); };
  if (!std::ranges::all_of(node.outputs(), fits)) return false;
  if (keepsLowBits(node, ranges)) return true;
  const bool hidesSum = hasActivation(node) || isReduction(node, Reduce::Mean);
  return std::ranges::all_of(dataOf(node), fits) &&
         (!hidesSum || ranges.isOnTrust() || ranges.unwrapped(node).fits(DType::Int32));
}

bool isExactInFloat32(const Value* value, ValueRanges& ranges) {
  return ranges.of(value).magnitude() <= largestExactFloat;
}

bool isExactInFloat32(const Node& node, ValueRanges& ranges) {
  const auto isExact = [&](const Value* value) { return isExactInFloat32(value, ranges); };
  const Traits traits = node.op().traits();
  if (!traits.onlyMoves && !traits.onlyCompares && !node.is<Clip>()) {
    // A float saturates where an integer wraps.
    const Range sums = sumsTerms(node) ? ranges.unwrapped(node) : Range();
    if (sums.magnitude() > largestExactFloat || !sums.fits(node.output()->dtype())) return false;
  }
  return std::ranges::all_of(dataOf(node), isExact);
}

}  // namespace ferry
