#include "passes/quantize/quantize.h"

#include <algorithm>
#include <array>

#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "passes/quantize/balance.h"
#include "passes/quantize/candidates.h"
#include "passes/quantize/norms.h"
#include "passes/quantize/simulation.h"

namespace ferry {
namespace {

// Nodes that lose much accuracy in integers in some models, and little in others. They get the fewest bits with which
// the outputs' error grows by `mostGrowth` at most, or stays negligible.
struct Delicate {
  Precision norms = Precision::Float;
  Precision softmaxes = Precision::Float;
};
constexpr double mostGrowth = 1.5;
constexpr double negligibleError = 0.01;

// Puts the node between Quantize and Dequantize; simplifying then joins neighbours directly.
void rewrite(Node& node, const QuantizedNode& planned) {
  Builder b(node);
  Values operands;
  for (const auto& [element, constant] : planned.operands) {
    Value* input = operands.size() < node.inputs().size() ? node.input(operands.size()) : nullptr;
    if (constant)
      operands.push_back(b.constant(*constant));
    else
      operands.push_back(element ? b.add(Quantize{*element}, {input}) : input);
    if (constant && input) operands.back()->name = input->name;
  }
  Types types;
  for (const Element& element : planned.results)
    types.push_back(node.output(types.size())->type().withElement(element));
  // Not through Builder, whose inference might give the results other symbols than the graph is written in.
  Node* quantized = node.graph().addNode(node.op(), operands, node.anchors(), types, &node);
  quantized->origin = node.origin;
  for (size_t i = 0; i < types.size(); ++i) {
    quantized->output(i)->name = node.output(i)->name;
    node.graph().replace(node.output(i), b.add(Dequantize(), {quantized->output(i)}));
  }
  node.graph().erase(&node);
}

// As if every tensor held numbers from -1 to 1.
Calibration nominalCalibration(const Graph& graph) {
  const std::vector<Calibration::Channels> none(graph.nodeCount());
  Calibration calibration{std::vector<Histogram>(graph.valueCount()), none, none};
  Values computed = graph.inputs();
  for (const Node* node : graph.nodes())
    for (Value* output : node->outputs()) computed.push_back(output);
  for (const Value* value : computed) {
    calibration.histograms[value->id()].add(std::array{-1.0F, 1.0F});
    calibration.knownRanges[value->id()] = {-1, 1};
  }
  return calibration;
}

}  // namespace

QuantizationResult rehearseQuantization(Graph& graph, const Target& target, const QuantizationRequest& request) {
  const QuantizationPlan plan = planQuantization(
      graph, request.activations, nominalCalibration(graph), target,
      [&](const Node& node) { return request.staysFloat(node) ? Precision::Float : Precision::Usual; });
  QuantizationResult result;
  for (Node* node : graph.nodes()) {
    const auto& planned = plan[node->id()];
    if (!planned) continue;
    if (!onlySelects(node->op())) result.layers.push_back({node->origin, 0});
    rewrite(*node, *planned);
  }
  return result;
}

QuantizationResult quantize(Graph& graph, const Samples& samples, const Target& target,
                            const QuantizationRequest& request) {
  const bool hasWideNorms = runsWideNorms(target);
  const NormStatistics statistics(
      graph, [&](const Node& node) { return hasWideNorms && request.isInNorm(node) && !request.staysFloat(node); });
  balanceChannels(graph, samples, [&](const Node& node) { return request.staysFloat(node) || request.isInNorm(node); });
  Calibration calibration = calibrate(graph, samples);
  const bool normsFit = statistics.fitSixteenBits(calibration);
  statistics.widen(graph, calibration);
  for (const auto& [index, range] : request.inputRanges) calibration.knownRanges[graph.inputs()[index]->id()] = range;

  const auto planWith = [&](Delicate delicate, std::span<Node* const> kept = {}) {
    return planQuantization(graph, request.activations, calibration, target, [&](const Node& node) {
      if (request.staysFloat(node) || std::ranges::contains(kept, &node)) return Precision::Float;
      if (isInnerSoftmax(node)) return delicate.softmaxes;
      if (!request.isInNorm(node)) return Precision::Usual;
      return statistics.includes(node) ? std::max(delicate.norms, Precision::Wide) : delicate.norms;
    });
  };
  Delicate chosen;
  QuantizationPlan plan = planWith(chosen);
  const Simulation simulation(graph, samples);
  QuantizationResult result{.error = simulation.errorOf(plan)};
  const double bearable = std::max(mostGrowth * result.error, negligibleError);
  const auto adoptIfBearable = [&](Delicate tried) {
    QuantizationPlan other = planWith(tried);
    const double error = simulation.errorOf(other);
    const bool isBearable = error <= bearable;
    if (isBearable) {
      chosen = tried;
      plan = std::move(other);
      result.error = error;
    }
    return isBearable;
  };
  if (normsFit) {
    const bool bearsInt8 = request.activations == DType::Int8 && adoptIfBearable({.norms = Precision::Usual});
    if (!bearsInt8) adoptIfBearable({.norms = Precision::Wide});
  }
  if (std::ranges::any_of(graph.nodes(), [](const Node* node) { return isInnerSoftmax(*node); }))
    adoptIfBearable({.norms = chosen.norms, .softmaxes = Precision::Usual});

  const std::vector<double> errors = simulation.layerErrorsOf(plan);
  std::vector<Node*> ranked = graph.nodes();
  std::erase_if(ranked, [&](const Node* node) { return !plan[node->id()] || onlySelects(node->op()); });
  std::ranges::stable_sort(ranked, std::greater(), [&](const Node* node) { return errors[node->id()]; });
  // Each try runs the model, so the number of float layers grows by half rather than by one. Delicate ones go first.
  for (size_t kept = 0; request.mostError && result.error > *request.mostError && kept < ranked.size();) {
    kept = std::min(kept + 1 + (kept / 2), ranked.size());
    plan = planWith({}, std::span(ranked).first(kept));
    result.error = simulation.errorOf(plan);
  }
  for (const Node* node : ranked) result.layers.push_back({node->origin, errors[node->id()]});

  for (Node* node : graph.nodes()) {
    if (const auto& planned = plan[node->id()])
      rewrite(*node, *planned);
    else if (!onlySelects(node->op()) && !node->op().kind().seesQuantization &&
             std::ranges::any_of(node->inputs(), isReal))
      result.floatNodes = merged(result.floatNodes, node->origin);
  }
  statistics.restoreFloats();
  return result;
}

}  // namespace ferry
