#include "passes/quantize/ranges.h"

#include <algorithm>
#include <cmath>

#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/unary.h"
#include "passes/quantize/masks.h"
#include "passes/quantize/weights.h"

namespace ferry {
namespace {

const Node* soleUserOf(const Value* value) { return value->uses().size() == 1 ? value->uses()[0].node : nullptr; }

// The number in x + number, x * number and their kin.
std::optional<double> numberIn(const Node* node, Binary::Kind kind) {
  if (!node || node->op() != Binary{kind}) return std::nullopt;
  for (const Value* operand : node->inputs())
    if (operand->constant()) return operand->constant()->uniformValue();
  return std::nullopt;
}

// Fast kernels for a product of two activations need the second one's zero point to be 0.
bool becomesSecondFactor(const Value* value) {
  return std::ranges::any_of(value->uses(), [](const Use& use) {
    if (use.node && use.node->is<MatMul>()) return use.slot == 1;
    return use.node && use.node->op().kind().view && becomesSecondFactor(use.node->output());
  });
}

// The operand's range beyond which the op's int8 result no longer changes.
Clamp domainOf(const Node& node) {
  if (const auto* clip = node.as<Clip>()) return clip->range;
  if (const auto bound = numberIn(&node, Binary::Min)) return {.max = *bound};
  if (const auto bound = numberIn(&node, Binary::Max)) return {.min = *bound};
  switch (node.is<Unary>() ? node.as<Unary>()->kind : Unary::Abs) {
    case Unary::HardSwish: return {.min = -3};
    case Unary::HardSigmoid: return {-3, 3};
    case Unary::Gelu:
    case Unary::GeluTanh: return {.min = -4};
    case Unary::Swish: return {.min = -10};
    case Unary::Sigmoid: return {-7, 7};
    case Unary::Tanh: return {-3.5, 3.5};
    default: return {};
  }
}

}  // namespace

Ranges::Ranges(const Graph& graph, DType dtype, const Calibration& calibration, NodeFilter isQuantized, double headroom,
               bool isSymmetric)
    : dtype_(dtype),
      headroom_(headroom),
      isSymmetric_(isSymmetric || dtype == DType::Int16),
      calibration_(calibration),
      isQuantized_(std::move(isQuantized)),
      elements_(graph.valueCount()) {}

Element Ranges::of(const Value* value) {
  if (!elements_[value->id()]) impose(value, choose(value));
  return *elements_[value->id()];
}

Clamp Ranges::usefulPartOf(const Value* value) const {
  Clamp all{0, 0};
  for (const Use& use : value->uses()) {
    const Clamp own = use.node && isQuantized_(*use.node) && dtype_ == DType::Int8 ? domainOf(*use.node) : Clamp();
    all = {std::min(all.min, own.min), std::max(all.max, own.max)};
  }
  return all;
}

Element Ranges::choose(const Value* value) {
  if (const auto known = calibration_.knownRanges.find(value->id()); known != calibration_.knownRanges.end())
    return elementFor(dtype_, known->second.min, known->second.max);
  const Node* user = soleUserOf(value);
  // A tensor that only goes on to be joined with others is made in their common scale at once.
  if (user && user->is<Concat>() && isQuantized_(*user)) return of(user->output());
  if (user && isQuantized_(*user) && maskedScoresOf(*user, calibration_))
    return elementForMasking(value, dtype_, calibration_);
  const bool isSymmetric = isSymmetric_ || becomesSecondFactor(value);
  // The samples look up only some rows of an embedding, so its range comes from the whole table.
  if (const Constant* table = value->producedBy<Gather>() ? weightsOf(value->producer()->input()) : nullptr)
    if (const auto whole = elementSpanning(table->converted(DType::Float32), dtype_, isSymmetric)) return *whole;
  if (const auto exact = value->producer() && !isSymmetric ? followingOperand(*value->producer()) : std::nullopt)
    return *exact;
  // An output of the model is never clipped: its extremes are what its user looks for.
  const bool mayClip = dtype_ == DType::Int8 && !reachesOutput(value);
  const Clamp range = calibration_.histograms[value->id()].bestRange(usefulPartOf(value), mayClip);
  // `ioType` takes its eight bits from the range of an input or an output.
  const double headroom = value->isInput() || value->isOutput() ? 1 : headroom_;
  if (isSymmetric) return symmetricElement(dtype_, headroom * std::max(-range.min, range.max));

  // A number that is added next should be a whole number of steps, or every element would be off by the same amount.
  constexpr double fewestSteps = 4;
  const double width = range.max - range.min;
  const double steps = width == 0 ? 0 : std::abs(numberIn(user, Binary::Add).value_or(0)) / width * 255;
  const double stretch = steps < fewestSteps ? 1 : steps / std::floor(steps);
  return elementFor(dtype_, range.min * stretch, range.max * stretch);
}

// Multiplying by a number only changes the scale, and adding one the zero point. Then nothing is rounded twice.
std::optional<Element> Ranges::followingOperand(const Node& node) {
  const double factor = numberIn(&node, Binary::Mul).value_or(1);
  const double term = numberIn(&node, Binary::Add).value_or(0);
  if (factor <= 0 || (factor == 1 && term == 0) || !isQuantized_(node) || !usefulPartOf(node.output()).isNone())
    return std::nullopt;
  const Quantization operand = *of(node.input(node.input()->constant() ? 1 : 0)).quantization;
  const double shift = term / operand.scales[0];
  const double zeroPoint = static_cast<double>(operand.zeroPoints[0]) - std::round(shift);
  if (std::abs(shift - std::round(shift)) > 0.01 || zeroPoint < lowestOf(dtype_) || zeroPoint > highestOf(dtype_))
    return std::nullopt;
  return Element(dtype_, {{static_cast<float>(operand.scales[0] * factor)}, {static_cast<int64_t>(zeroPoint)}});
}

bool reachesOutput(const Value* value) {
  for (const Node* user = soleUserOf(value); user; user = soleUserOf(value)) {
    if (!onlySelects(user->op()) && !user->is<Softmax>()) return false;
    value = user->output();
  }
  return value->isOutput();
}

bool onlySelects(const Op& op) {
  if (const auto* pool = op.as<Pool>()) return pool->kind == Pool::Max;
  if (const auto* reduce = op.as<Reduce>()) return reduce->kind == Reduce::Max || reduce->kind == Reduce::Min;
  return op.kind().moves > 0;
}

}  // namespace ferry
