#include "passes/quantize/candidates.h"

#include <algorithm>

#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/conversion.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/unary.h"
#include "passes/quantize/masks.h"
#include "passes/quantize/ranges.h"
#include "rewrite/analysis/exactness.h"
#include "rewrite/analysis/layers.h"

namespace ferry {
namespace {

bool startsCounting(const Node& node) {
  if (const auto* unary = node.as<Unary>()) return contains({Unary::Floor, Unary::Ceil, Unary::Round}, unary->kind);
  return node.is<Cast>() && isInteger(node.input()->dtype()) && byteSize(node.input()->dtype()) >= 4;
}

// In a long row most probabilities are tiny. An int8 softmax rounds those to 256ths, and an int16 one raises them to
// exp(-10) of the largest.
bool hasLongRows(const Node& node) {
  return isInnerSoftmax(node) && node.input()->dim(node.as<Softmax>()->axis).upperBound() > 256;
}

bool multipliesMatrices(const Node& node) { return node.op().traits().isLayer || node.is<MatMul>(); }

bool appliesTable(const Node& node) {
  const auto isTable = [](const Value* value) {
    return isReal(value) && value->constant() && !value->constant()->uniformValue();
  };
  return node.is<Binary>() && std::ranges::any_of(node.inputs(), isTable);
}

bool readsFrom(const Node& node, const std::vector<bool>& nodes) {
  return std::ranges::any_of(node.inputs(),
                             [&](const Value* x) { return x->producer() && nodes[x->producer()->id()]; });
}

}  // namespace

bool isInnerSoftmax(const Node& node) {
  return node.is<Softmax>() && !node.as<Softmax>()->log && !reachesOutput(node.output());
}

bool hasPole(const Node& node) {
  if (const auto* unary = node.as<Unary>()) return contains({Unary::Reciprocal, Unary::Rsqrt, Unary::Log}, unary->kind);
  const auto* binary = node.as<Binary>();
  return binary && binary->kind == Binary::Div &&
         !(node.input(1)->constant() && node.input(1)->constant()->uniformValue());
}

std::vector<bool> candidatesIn(const Graph& graph, const Calibration& calibration) {
  // Floats that hold indices or counts, and the arithmetic on those, must stay exact.
  std::vector<bool> counts(graph.nodeCount());
  const auto isCount = [&](const Value* value) {
    return isReal(value) && value->producer() && counts[value->producer()->id()];
  };
  const auto isExact = [&](const Value* value) { return !isReal(value) || value->constant() || isCount(value); };
  const auto isMasking = [&](const Node* node) { return node && maskedScoresOf(*node, calibration); };
  const auto hasRange = [&](const Value* value) {
    return value->constant() || calibration.histograms[value->id()].hasRange() || isMasking(value->producer());
  };

  std::vector<bool> candidates(graph.nodeCount());
  for (const Node* node : graph.nodes()) {
    const Values& inputs = node->inputs();
    counts[node->id()] = startsCounting(*node) || (!multipliesMatrices(*node) && std::ranges::any_of(inputs, isCount) &&
                                                   std::ranges::all_of(inputs, isExact));
    candidates[node->id()] = !node->op().kind().seesQuantization && std::ranges::all_of(node->outputs(), isReal) &&
                             std::ranges::any_of(inputs, isReal) && !counts[node->id()] &&
                             (isMasking(node) || std::ranges::all_of(joined(inputs, node->outputs()), hasRange)) &&
                             (isNoisy(node->output()) || !feedsThreshold(node->output())) && !hasLongRows(*node);
    if (node->is<Softmax>() && !isMasking(node->input()->producer()))
      for (const Node* step : stepsFromMaskTo(*node, calibration)) candidates[step->id()] = false;
  }
  return candidates;
}

std::vector<bool> decodersIn(const Graph& graph) {
  std::vector<bool> leadsToLayer(graph.nodeCount());
  for (const Node* node = graph.last(); node; node = node->previous()) {
    if (multipliesMatrices(*node)) leadsToLayer[node->id()] = true;
    for (const Value* input : node->inputs())
      if (input->producer() && leadsToLayer[node->id()]) leadsToLayer[input->producer()->id()] = true;
  }
  std::vector<bool> followsLayer(graph.nodeCount());
  std::vector<bool> decoders(graph.nodeCount());
  for (const Node* node : graph.nodes()) {
    const size_t id = node->id();
    followsLayer[id] = multipliesMatrices(*node) || readsFrom(*node, followsLayer);
    decoders[id] = followsLayer[id] && !leadsToLayer[id] && (appliesTable(*node) || readsFrom(*node, decoders));
  }
  return decoders;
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
