// float64 in float32, where no digit that matters can be lost.
//
// That holds for numbers that float32 holds exactly, as long as they are only moved and compared. It also holds for one
// elementwise op on them, and for products and quotients that stay within its range, if the result is then rounded to
// float32 anyway. Anything else may cancel, accumulate or overflow, which is what models use float64 for.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "ops/normalization.h"
#include "passes/narrow/context.h"
#include "passes/narrow/double_idioms.h"
#include "rewrite/ranges/narrowing.h"

namespace ferry {
namespace {

using enum DType;

constexpr double unbounded = Range::unbounded;
constexpr double widestSpread = 126;  // float32's exponents

// A float32 in place of a float64.
struct Single {
  Value* value = nullptr;
  bool isExact = false;  // otherwise it is off by a few roundings, or has overflowed or underflowed
  // The finite elements other than zero lie between 2^-spread and 2^spread.
  double spread = unbounded;
  bool isInRange = false;  // it has neither overflowed nor underflowed
};

Single ofConstant(Builder& b, Value* value) {
  constexpr int64_t mostElements = 1 << 16;  // larger ones are weights, which have more digits than float32
  Single single{Expr(b, value).cast(Float32)};
  if (value->constant()->count() > mostElements) return single;
  const std::vector<double> elements = value->constant()->reals();
  single.isExact = elements == single.value->constant()->reals();
  single.spread = 0;
  for (const double element : elements)
    if (std::isfinite(element) && element != 0)
      single.spread = std::max(single.spread, std::abs(std::log2(std::abs(element))));
  single.isInRange = single.isExact || single.spread <= widestSpread;
  return single;
}

// Whether its results are elements of its operands, conditions, or as short in digits.
bool roundsNothing(const Node& node) {
  const Traits traits = node.op().traits();
  if (const auto* unary = node.as<Unary>())
    return unary->rounds() || contains({Unary::Abs, Unary::Neg, Unary::IsNan}, unary->kind);
  const auto isSingle = [](double bound) { return static_cast<float>(bound) == bound; };
  if (const auto* clip = node.as<Clip>()) return isSingle(clip->range.min) && isSingle(clip->range.max);
  return traits.onlyMoves || traits.onlyCompares;
}

// Whether a rounded operand gives the rounded result.
bool commutesWithRounding(const Node& node) {
  const Traits traits = node.op().traits();
  if (node.outputs().size() == 1 && node.output()->dtype() == Float64 && traits.onlyCompares) return true;
  return traits.onlyMoves || node.op() == Unary{Unary::Abs} || node.op() == Unary{Unary::Neg};
}

bool keepsRelativeErrors(const Op& op) {
  return op == Binary{Binary::Mul} || op == Binary{Binary::Div} || op == Unary{Unary::Sqrt} ||
         op == Unary{Unary::Rsqrt} || op == Unary{Unary::Reciprocal};
}

// Remainders and periodic functions are poor in float32 kernels once the operand is large.
bool isOneStep(const Node& node) {
  if (const auto* unary = node.as<Unary>()) return !contains({Unary::Sin, Unary::Cos, Unary::Tan}, unary->kind);
  if (const auto* binary = node.as<Binary>())
    return !binary->isAnyOf({Binary::FloorDiv, Binary::FloorMod, Binary::TruncMod});
  return node.is<Softmax>() || node.is<Clip>() || node.is<LeakyRelu>();
}

// How good the node's results are in float32, from its operands; nothing if they may be wrong.
std::optional<Single> qualityOf(const Node& node, const std::vector<Single>& operands) {
  const bool isExact = std::ranges::all_of(operands, &Single::isExact);
  const bool isInRange = std::ranges::all_of(operands, &Single::isInRange);
  const double widest = std::ranges::max(operands, {}, &Single::spread).spread;
  if (isExact && roundsNothing(node))
    return Single{.isExact = true, .spread = node.is<Clip>() ? unbounded : widest + 1, .isInRange = true};
  if (commutesWithRounding(node)) return Single{.spread = widest, .isInRange = isInRange};
  if (isInRange && keepsRelativeErrors(node.op())) {
    const double spread = operands[0].spread + (operands.size() > 1 ? operands[1].spread : 0);
    return Single{.spread = spread, .isInRange = spread <= widestSpread};
  }
  if (!isExact || !isOneStep(node)) return std::nullopt;
  // A modest term cannot push a float32 over its end, and a sum that underflows is exact.
  constexpr double modestSpread = 100;
  const bool isSum = node.op() == Binary{Binary::Add} || node.op() == Binary{Binary::Sub};
  return Single{.isInRange = isSum && std::ranges::min(operands, {}, &Single::spread).spread <= modestSpread};
}

class DoubleNarrower {
 public:
  explicit DoubleNarrower(const NarrowingContext& context)
      : context_(context), isScarce_(context.probe(Binary{Binary::Add}, Float64).has_value()) {}

  void run(Graph& graph) {
    if (isScarce_) applyRules(graph, doubleIdioms());
    for (Node* node : graph.nodes()) visit(*node);
    for (const Node* node : graph.nodes())
      for (Value* result : node->outputs())
        if (singles_.contains(result)) moveAnchors(result, {singles_.at(result).value});
  }

 private:
  void visit(Node& node) {
    const auto isDouble = [](const Value* value) { return value->element() == Float64; };
    if (std::ranges::none_of(node.inputs(), isDouble) || node.op().kind().seesQuantization) return;
    const bool lacksOperand = std::ranges::any_of(node.inputs(), [&](const Value* x) { return singles_.contains(x); });
    // Moves that the target could make in float64 would hide where their elements came from.
    const bool followsOrigin = isScarce_ && !context_.ranges.isOnTrust();
    if (!lacksOperand && !followsOrigin && !context_.refusesType(node, isScarce_)) return;

    Builder b(node);
    Values inputs = node.inputs();
    std::vector<Single> operands;
    for (Value*& input : inputs)
      if (isDouble(input)) input = operands.emplace_back(singleOf(b, input)).value;
    const bool isLost = std::ranges::contains(inputs, nullptr);
    if (node.is<Cast>()) return isLost ? void() : convert(b, node, operands[0]);

    std::optional<Single> quality = context_.ranges.isOnTrust() ? Single{.isExact = true} : qualityOf(node, operands);
    Values results = quality && !isLost ? b.addAll(node.op(), inputs) : Values(node.outputs().size());
    if (isLost || !quality || !quality->isExact) {
      for (size_t i = 0; i < results.size(); ++i)
        if (isDouble(node.output(i))) (singles_[node.output(i)] = quality.value_or(Single())).value = results[i];
      return;
    }
    for (size_t i = 0; i < results.size(); ++i) results[i] = Expr(b, results[i]).cast(node.output(i)->dtype());
    context_.replace(node, results, "bypass-float64");
  }

  void convert(Builder& b, Node& node, const Single& operand) {
    const DType to = node.output()->dtype();
    if (to == Float64 || (!isFloat(to) && !operand.isExact && !context_.ranges.isOnTrust())) return;
    context_.replace(node, {Expr(b, operand.value).cast(to)}, "bypass-float64");
  }

  Single singleOf(Builder& b, Value* value) {
    if (const auto known = singles_.find(value); known != singles_.end()) return known->second;
    if (value->constant()) return ofConstant(b, value);
    if (!value->producedBy<Cast>()) return {Expr(b, value).cast(Float32)};
    const Expr source(b, value->producer()->input());
    if (isFloat(source->dtype()))
      return {source.cast(Float32), source->dtype() != Float64, unbounded, source->dtype() != Float64};
    const double bits = 8.0 * static_cast<double>(byteSize(source->dtype()));
    return {source.cast(Float32), isExactInFloat32(source, context_.ranges), bits, /*isInRange=*/true};
  }

  const NarrowingContext& context_;
  bool isScarce_;
  std::unordered_map<const Value*, Single> singles_;  // for inexact results; without a value where there is no form
};

}  // namespace

void narrowDoubles(Graph& graph, const NarrowingContext& context) { DoubleNarrower(context).run(graph); }

}  // namespace ferry
