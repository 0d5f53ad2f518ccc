#include "passes/narrow/integer_forms.h"

#include <algorithm>

#include "ops/conversion.h"
#include "rewrite/ranges/narrowing.h"

namespace ferry {
namespace {

using enum DType;

// Up to this offset, an estimate that has been rounded at all is still too large to pass for a small number.
constexpr double harmlessOffset = 0x1p16;
// Up to this size, the roundings stay far below 2^31, so the low half can correct them.
constexpr double largestCorrectable = 0x1p50;

// Whether it commutes with any rounding or saturation.
bool keepsOrder(const Node& node) {
  const Traits traits = node.op().traits();
  return traits.onlyMoves || traits.onlyCompares || node.is<Clip>();
}

bool hasOneSign(const Range& range) { return range.low >= 0 || range.high <= 0; }

}  // namespace

bool isCastOfFloat(const Value* value) {
  const Node* node = value->producer();
  return node && node->is<Cast>() && isFloat(node->input()->dtype()) && node->input()->dtype() != Float64;
}

Values applyToForms(Builder& b, const Node& node, const std::function<Value*(Value*)>& formOf) {
  const Values operands = withData(node, formOf);
  return std::ranges::contains(operands, nullptr) ? Values() : b.addAll(node.op(), operands);
}

Value* IntegerForms::low(Builder& b, Value* value) {
  if (has(value)) return at(value).low;
  const bool isWidened = value->producedBy<Cast>() && !isFloat(value->producer()->input()->dtype());
  return Expr(b, isWidened ? value->producer()->input() : value).cast(Int32);
}

Estimate IntegerForms::estimate(Builder& b, Value* value) {
  if (has(value)) return at(value).estimate;
  const bool isWidened = value->producedBy<Cast>() && value->producer()->input()->dtype() == Int32;
  return {.value = Expr(b, isWidened ? value->producer()->input() : value).cast(Float32), .isMask = isMask(value)};
}

bool IntegerForms::isMask(const Value* value) { return has(value) ? at(value).estimate.isMask : ranges_.isMask(value); }

Value* IntegerForms::float32(Builder& b, Value* value) {
  const Estimate rough = estimate(b, value);
  if (!rough.value || rough.offset <= harmlessOffset) return rough.value;
  Value* bits = low(b, value);
  return bits ? static_cast<Value*>(sharpenedFrom({b, bits}, {b, rough.value})) : nullptr;
}

Value* IntegerForms::saturated(Builder& b, Value* value) {
  if (ranges_.fitsInt32(value)) return int32(b, value);
  if (has(value) && at(value).saturated) return at(value).saturated;
  Value* bits = low(b, value);
  Value* rough = estimate(b, value).value;
  return bits && rough ? static_cast<Value*>(saturatedFrom({b, bits}, {b, rough})) : nullptr;
}

Value* IntegerForms::int32(Builder& b, Value* value) {
  if (Value* bits = low(b, value)) return bits;
  Value* real = ranges_.of(value).magnitude() <= largestSharpFloat ? float32(b, value) : nullptr;
  return real ? Expr(b, real).cast(Int32) : at(value).saturated;
}

bool IntegerForms::hasHalves(const Values& values) {
  return usesHalves_ && std::ranges::all_of(values, [&](const Value* value) {
           if (has(value)) return at(value).high != nullptr;
           return ranges_.fitsInt32(value) || value->constant() || isCastOfFloat(value) ||
                  ranges_.of(value).magnitude() <= largestCorrectable;
         });
}

Halves IntegerForms::halves(Builder& b, Value* value) {
  const Expr whole(b, value);
  const Expr bits(b, low(b, value));
  if (has(value)) return {bits, at(value).high};
  if (ranges_.fitsInt32(value)) return {bits};
  if (value->constant()) return splitInHalves(whole);
  const Expr real = whole.cast(Float32);
  return isCastOfFloat(value) ? halvesOfFloat(bits, real) : halvesFrom(bits, real);
}

// The difference of two large numbers is lost in floats, so one term must be modest, or both of one sign.
Estimate IntegerForms::estimateSum(Builder& b, const Node& node) {
  const Estimate x = estimate(b, node.input(0));
  const Estimate y = estimate(b, node.input(1));
  if (!x.value || !y.value) return {};
  const bool adds = node.as<Binary>()->kind == Binary::Add;
  const Range first = ranges_.of(node.input(0));
  const Range second = adds ? ranges_.of(node.input(1)) : -ranges_.of(node.input(1));
  const bool areMasks = adds && x.isMask && y.isMask;
  const bool cannotCancel = areMasks || (hasOneSign(hull(first, second)) && ranges_.unwrapped(node).fits(Int64));
  const double offset = x.offset + y.offset + (cannotCancel ? 0 : std::min(first.magnitude(), second.magnitude()));
  if (offset > largestCorrectable) return {};
  return {b.add(node.op(), {x.value, y.value}), offset, first.magnitude() < second.magnitude() ? y.isMask : x.isMask};
}

// Also for a sum along an axis.
Estimate IntegerForms::estimateProduct(Builder& b, const Node& node) {
  const Values data = dataOf(node);
  const auto isMaskOrModest = [&](const Value* value) { return isMask(value) || ranges_.fitsInt32(value); };
  const bool isOfMasks = std::ranges::any_of(data, [&](const Value* value) { return isMask(value); }) &&
                         std::ranges::all_of(data, isMaskOrModest);
  const bool mayCancel = !node.is<Binary>() && !hasOneSign(ranges_.of(data[0]));
  if (!isOfMasks && (mayCancel || !ranges_.unwrapped(node).fits(Int64))) return {};
  const Values results = applyToForms(b, node, [&](Value* value) { return float32(b, value); });
  const auto keepsSign = [&](const Value* value) { return isMask(value) || ranges_.of(value).low >= 0; };
  if (results.empty()) return {};
  return {.value = results[0], .isMask = isOfMasks && std::ranges::all_of(data, keepsSign)};
}

std::vector<Estimate> IntegerForms::estimateResults(Builder& b, const Node& node) {
  const Op& op = node.op();
  if (op == Binary{Binary::Add} || op == Binary{Binary::Sub}) return {estimateSum(b, node)};
  if (op == Binary{Binary::Mul} || node.is<CumSum>() || (node.is<Reduce>() && node.as<Reduce>()->kind == Reduce::Sum))
    return {estimateProduct(b, node)};
  Estimate shared{.isMask = keepsOrder(node)};
  Values results;
  if (op == Unary{Unary::Sign}) results = applyToForms(b, node, [&](Value* value) { return float32(b, value); });
  if (keepsOrder(node) || op == Unary{Unary::Abs} || op == Unary{Unary::Neg})
    results = applyToForms(b, node, [&](Value* value) {
      const Estimate operand = estimate(b, value);
      shared.offset = std::max(shared.offset, operand.offset);
      shared.isMask &= operand.isMask || ranges_.of(value).magnitude() <= harmlessOffset;
      return operand.value;
    });
  std::vector<Estimate> estimates;
  for (Value* result : results) estimates.push_back({result, shared.offset, shared.isMask});
  return estimates;
}

void IntegerForms::deriveFromFloat(Builder& b, const Node& cast) {
  const auto wholePart = [](const Expr& x) { return x.clip(Clamp::relu()).unary(Unary::Floor); };
  const Expr x = Expr(b, cast.input()).cast(Float32);
  const Expr whole = wholePart(x) - wholePart(-x);
  const Expr bits = lowHalfOfFloat(whole);
  forms_[cast.output()] = {
      .low = bits, .high = usesHalves_ ? halvesOfFloat(bits, whole).high : nullptr, .estimate = {whole}};
}

void IntegerForms::derive(Builder& b, const Node& node) {
  Values lows =
      keepsLowBits(node, ranges_) ? applyToForms(b, node, [&](Value* value) { return low(b, value); }) : Values();
  const std::vector<Estimate> estimates = estimateResults(b, node);
  const bool needsSaturated = keepsOrder(node) && (lows.empty() || estimates.empty());
  const Values saturations =
      needsSaturated ? applyToForms(b, node, [&](Value* x) { return saturated(b, x); }) : Values();
  const std::vector<Halves> pairs = hasHalves(dataOf(node))
                                        ? computeInHalves(b, node, [&](Value* x) { return halves(b, x); })
                                        : std::vector<Halves>();

  for (size_t i = 0; i < node.outputs().size(); ++i) {
    Forms& forms = forms_[node.output(i)];
    if (!lows.empty()) forms.low = lows[i];
    if (!estimates.empty()) forms.estimate = estimates[i];
    if (!saturations.empty()) forms.saturated = saturations[i];
    if (pairs.empty()) continue;
    if (!forms.low) forms.low = pairs[i].low;
    forms.high = pairs[i].highOrSign();
    if (!forms.estimate.value) forms.estimate = {asFloat32(pairs[i])};
  }
}

}  // namespace ferry
