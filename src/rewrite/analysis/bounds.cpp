#include "rewrite/analysis/bounds.h"

#include <algorithm>
#include <cmath>

#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/shaping.h"
#include "ops/unary.h"
#include "rewrite/analysis/values.h"

namespace ferry {
namespace {

constexpr int mostLookBack = 16;
constexpr int mostVisits = 256;  // paths may fork and join again
constexpr int64_t mostElementsRead = 4096;
// GELU, swish and their kin dip below zero, but not this far.
constexpr Clamp aboveDip{-1, Clamp::unbounded};

Clamp within(Clamp bounds, Clamp limits) {
  return {std::clamp(bounds.min, limits.min, limits.max), std::clamp(bounds.max, limits.min, limits.max)};
}

Clamp joining(Clamp a, Clamp b) { return {std::min(a.min, b.min), std::max(a.max, b.max)}; }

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
    case Unary::Elu:
    case Unary::Swish:
    case Unary::HardSwish:
    case Unary::Mish:
    case Unary::Gelu:
    case Unary::GeluTanh: return aboveDip;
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

bool isSwishInParts(const Node& node) {
  const auto gates = [](const Value* gate, const Value* x) {
    return isMadeBy(gate, Unary{Unary::Sigmoid}) && gate->producer()->input() == x;
  };
  if (node.op() != Binary{Binary::Mul}) return false;
  return gates(node.input(0), node.input(1)) || gates(node.input(1), node.input(0));
}

Clamp ofCodes(const Element& element) {
  const Quantization& parameters = *element.quantization;
  const auto real = [&](double code) {
    return (code - static_cast<double>(parameters.zeroPoints[0])) * parameters.scales[0];
  };
  return {real(lowestOf(element.dtype)), real(highestOf(element.dtype))};
}

// A layer after a norm is the one kind whose bounds are worth reading its weights for.
bool isSmallLayerAfterNorm(const Node& node) {
  constexpr int64_t mostWeights = 1 << 16;
  if (!node.is<Dense>() || !node.input(1)->constant() || node.input(1)->isQuantized()) return false;
  if (node.input(1)->constant()->count() > mostWeights) return false;
  const Value* x = node.input();
  return (x->producedBy<Reshape>() ? x->producer()->input() : x)->producedBy<Normalize>();
}

Clamp ofSumOfProducts(Clamp x, const Constant& weights) {
  const Clamp product = ofBinary(Binary::Mul, x, spanning(weights.reals()));
  const auto count = static_cast<double>(weights.shape().back());
  return {product.min * count, product.max * count};
}

// No element exceeds the root of the sum of all squares.
Clamp ofNormalized(const Node& node) {
  const Dim count = elementCount(permuted(node.input()->shape(), node.as<Normalize>()->axes));
  const double most = count.isStatic() ? std::sqrt(static_cast<double>(count.value())) : Clamp::unbounded;
  return {-most, most};
}

class Search {
 public:
  Clamp of(const Value* value, int lookBack) {
    if (value->isQuantized()) return value->element().isPerTensor() ? ofCodes(value->element()) : Clamp();
    if (const Constant* constant = value->constant())
      return constant->count() <= mostElementsRead ? spanning(constant->reals()) : Clamp();
    const Node* node = value->producer();
    if (!node) return {};
    const Clamp activation = activationOf(node->op()).value_or(Clamp());
    return lookBack > 0 && ++visits_ <= mostVisits ? within(beforeActivation(*node, lookBack), activation) : activation;
  }

 private:
  Clamp beforeActivation(const Node& node, int lookBack) {
    const auto operand = [&](size_t slot) { return of(node.input(slot), lookBack - 1); };
    if (isSwishInParts(node)) return aboveDip;
    if (const auto* unary = node.as<Unary>()) return ofUnary(unary->kind, operand(0));
    if (const auto* binary = node.as<Binary>()) {
      const Clamp first = operand(0);
      return ofBinary(binary->kind, first, operand(1));
    }
    if (const auto* clip = node.as<Clip>()) return within(operand(0), clip->range);
    if (const auto* softmax = node.as<Softmax>()) return softmax->log ? Clamp{-Clamp::unbounded, 0} : Clamp{0, 1};
    const auto optional = [&](size_t slot, double neutral) {
      return slot < node.inputs().size() ? operand(slot) : Clamp{neutral, neutral};
    };
    const auto biased = [&](Clamp x) { return ofBinary(Binary::Add, x, optional(2, 0)); };
    if (node.is<Normalize>()) return biased(ofBinary(Binary::Mul, ofNormalized(node), optional(1, 1)));
    if (isSmallLayerAfterNorm(node)) return biased(ofSumOfProducts(operand(0), *node.input(1)->constant()));
    if (node.is<Pool>()) return joining(operand(0), {0, 0});  // an average may count zeros as padding

    const bool onlyMoves = node.op().kind().moves == 1 && node.inputs().size() == 1;
    if (!onlyMoves && !node.is<Dequantize>() && !node.is<Concat>() && !node.is<Pad>()) return {};
    Clamp all = operand(0);
    for (size_t slot = 1; slot < node.inputs().size(); ++slot) all = joining(all, operand(slot));
    return all;
  }

  int visits_ = 0;
};

}  // namespace

Clamp boundsOf(const Value* value) { return Search().of(value, mostLookBack); }

}  // namespace ferry
