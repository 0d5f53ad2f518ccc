#include "passes/quantize/candidates.h"

#include <algorithm>

#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/conversion.h"
#include "ops/linear.h"
#include "ops/unary.h"
#include "rewrite/support/exactness.h"
#include "rewrite/support/layers.h"

namespace ferry {
namespace {

// A small operand rounds to zero, and some kernels then stop the run.
bool hasPole(const Node& node) {
  if (const auto* unary = node.as<Unary>()) return contains({Unary::Reciprocal, Unary::Rsqrt, Unary::Log}, unary->kind);
  const auto* binary = node.as<Binary>();
  return binary && binary->kind == Binary::Div &&
         !(node.input(1)->constant() && node.input(1)->constant()->uniformValue());
}

bool startsCounting(const Node& node) {
  if (const auto* unary = node.as<Unary>()) return contains({Unary::Floor, Unary::Ceil, Unary::Round}, unary->kind);
  return node.is<Cast>() && isInteger(node.input()->dtype()) && byteSize(node.input()->dtype()) >= 4;
}

}  // namespace

std::vector<bool> candidatesIn(const Graph& graph, const Calibration& calibration) {
  // Floats that hold indices or counts, and the arithmetic on those, must stay exact.
  std::vector<bool> counts(graph.nodeCount());
  const auto isCount = [&](const Value* value) {
    return isReal(value) && value->producer() && counts[value->producer()->id()];
  };
  const auto isExact = [&](const Value* value) { return !isReal(value) || value->constant() || isCount(value); };
  const auto isWild = [&](const Value* value) {
    return !value->constant() && calibration.histograms[value->id()].isWild();
  };

  std::vector<bool> candidates(graph.nodeCount());
  for (const Node* node : graph.nodes()) {
    const Values& inputs = node->inputs();
    const bool sumsProducts = isLayer(node->op()) || node->is<MatMul>();
    counts[node->id()] = startsCounting(*node) || (!sumsProducts && std::ranges::any_of(inputs, isCount) &&
                                                   std::ranges::all_of(inputs, isExact));
    candidates[node->id()] = !node->op().kind().seesQuantization && std::ranges::all_of(node->outputs(), isReal) &&
                             std::ranges::any_of(inputs, isReal) && !counts[node->id()] && !hasPole(*node) &&
                             std::ranges::none_of(joined(inputs, node->outputs()), isWild) &&
                             (isNoisy(node->output()) || !feedsThreshold(node->output()));
  }
  return candidates;
}

bool joinsUnlikeParts(const Node& node, const Calibration& calibration) {
  constexpr double mostSpread = 8;
  const auto widthOf = [&](const Value* value) {
    const Clamp range = calibration.histograms[value->id()].bestRange({}, false);
    return range.max - range.min;
  };
  return node.is<Concat>() && std::ranges::any_of(node.inputs(), [&](const Value* part) {
           return !part->constant() && mostSpread * widthOf(part) < widthOf(node.output());
         });
}

}  // namespace ferry
