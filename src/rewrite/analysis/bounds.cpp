#include "rewrite/analysis/bounds.h"

#include <algorithm>
#include <cmath>

#include "ir/core_ops.h"
#include "ops/binary.h"
#include "ops/normalization.h"
#include "ops/unary.h"

namespace ferry {
namespace {

constexpr int mostLookBack = 6;
constexpr int64_t mostElementsRead = 4096;

Clamp within(Clamp bounds, Clamp limits) {
  return {std::clamp(bounds.min, limits.min, limits.max), std::clamp(bounds.max, limits.min, limits.max)};
}

// Infinity times zero, or less itself, says nothing.
Clamp spanning(const std::vector<double>& numbers) {
  if (numbers.empty() || std::ranges::any_of(numbers, [](double number) { return std::isnan(number); })) return {};
  const auto [least, most] = std::ranges::minmax(numbers);
  return {least, most};
}

Clamp ofUnary(Unary::Kind kind, Clamp x) {
  switch (kind) {
    case Unary::Neg: return {-x.max, -x.min};
    case Unary::Exp: return {std::exp(x.min), std::exp(x.max)};
    case Unary::Sigmoid:
    case Unary::HardSigmoid: return {0, 1};
    case Unary::Sin:
    case Unary::Cos:
    case Unary::Tanh: return {-1, 1};
    case Unary::Abs:
    case Unary::Square:
    case Unary::Sqrt:
    case Unary::Softplus: return Clamp::relu();
    default: return {};
  }
}

Clamp ofBinary(Binary::Kind kind, Clamp x, Clamp y) {
  switch (kind) {
    case Binary::Add: return spanning({x.min + y.min, x.max + y.max});
    case Binary::Sub: return spanning({x.min - y.max, x.max - y.min});
    case Binary::Mul: return spanning({x.min * y.min, x.min * y.max, x.max * y.min, x.max * y.max});
    case Binary::Min: return {std::min(x.min, y.min), std::min(x.max, y.max)};
    case Binary::Max: return {std::max(x.min, y.min), std::max(x.max, y.max)};
    default: return {};
  }
}

Clamp boundsOf(const Value* value, int lookBack);

Clamp beforeActivation(const Node& node, int lookBack) {
  const auto operand = [&](size_t slot) { return boundsOf(node.input(slot), lookBack - 1); };
  if (const auto* unary = node.as<Unary>()) return ofUnary(unary->kind, operand(0));
  if (const auto* binary = node.as<Binary>()) return ofBinary(binary->kind, operand(0), operand(1));
  if (const auto* clip = node.as<Clip>()) return within(operand(0), clip->range);
  if (const auto* softmax = node.as<Softmax>()) return softmax->log ? Clamp{-Clamp::unbounded, 0} : Clamp{0, 1};
  const bool onlyMoves = node.op().kind().moves == 1 && node.inputs().size() == 1;
  return onlyMoves || node.is<Dequantize>() ? operand(0) : Clamp();
}

Clamp boundsOf(const Value* value, int lookBack) {
  if (value->element().isPerTensor()) {
    const Quantization& parameters = *value->element().quantization;
    const auto real = [&](double code) {
      return (code - static_cast<double>(parameters.zeroPoints[0])) * parameters.scales[0];
    };
    return {real(lowestOf(value->dtype())), real(highestOf(value->dtype()))};
  }
  if (value->isQuantized()) return {};
  if (const Constant* constant = value->constant())
    return constant->count() <= mostElementsRead ? spanning(constant->reals()) : Clamp();
  const Node* node = value->producer();
  if (!node || lookBack == 0) return {};
  return within(beforeActivation(*node, lookBack), activationOf(node->op()).value_or(Clamp()));
}

}  // namespace

Clamp boundsOf(const Value* value) { return boundsOf(value, mostLookBack); }

}  // namespace ferry
