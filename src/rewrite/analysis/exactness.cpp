#include "rewrite/analysis/exactness.h"

#include <algorithm>
#include <cmath>

#include "ops/conversion.h"
#include "ops/unary.h"
#include "rewrite/analysis/float_range.h"

namespace ferry {
namespace {

constexpr int mostSteps = 6;
constexpr size_t mostBranches = 3;

bool isThreshold(const Node& node) {
  if (const auto* unary = node.as<Unary>()) return unary->rounds();
  return !isFloat(node.output()->dtype()) && !node.is<Quantize>();
}

bool isNoisyWithin(const Value* value, int steps) {
  const Node* node = value->producer();
  if (!node || steps == 0 || isThreshold(*node)) return false;
  const auto operands = std::span(node->inputs()).first(std::min(node->inputs().size(), mostBranches));
  return sumsProducts(*node) ||
         std::ranges::any_of(operands, [&](const Value* input) { return isNoisyWithin(input, steps - 1); });
}

bool feedsThresholdWithin(const Value* value, int steps) {
  if (value->uses().size() > 2 * mostBranches) return true;  // too many to follow
  return steps > 0 && std::ranges::any_of(value->uses(), [&](const Use& use) {
           if (!use.node || sumsProducts(*use.node)) return false;
           return isThreshold(*use.node) || feedsThresholdWithin(use.node->output(), steps - 1);
         });
}

}  // namespace

bool isNoisy(const Value* value) { return isNoisyWithin(value, mostSteps); }

bool feedsThreshold(const Value* value) { return feedsThresholdWithin(value, mostSteps); }

bool isWithin(const Value* constant, double most) {
  constexpr int64_t mostElements = 1 << 18;
  if (!constant->constant() || constant->dtype() != DType::Float32 || constant->constant()->count() > mostElements)
    return false;
  return std::ranges::all_of(constant->constant()->reals(), [&](double value) { return std::abs(value) <= most; });
}

}  // namespace ferry
