#include "passes/quantize/quantize.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>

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
constexpr double anyError = std::numeric_limits<double>::infinity();
constexpr size_t samplesForBalancing = 16;

using Layers = std::vector<QuantizationResult::Layer>;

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
    Value* result = quantized->output(i);
    node.graph().replace(node.output(i), result->isQuantized() ? b.add(Dequantize(), {result}) : result);
  }
  node.graph().erase(&node);
}

// As if every tensor held numbers from -1 to 1.
Calibration nominalCalibration(const Graph& graph) {
  Calibration calibration{std::vector<Histogram>(graph.valueCount()), ChannelFigures(graph.nodeCount())};
  Values computed = graph.inputs();
  for (const Node* node : graph.nodes())
    for (Value* output : node->outputs()) computed.push_back(output);
  for (const Value* value : computed) {
    calibration.histograms[value->id()].add(std::array{-1.0F, 1.0F});
    calibration.knownRanges[value->id()] = {-1, 1};
  }
  return calibration;
}

// Gives the source's nodes that still compute in floats.
Origin applyPlan(const QuantizationPlan& plan, Graph& graph) {
  std::set<uint32_t> floating;
  for (Node* node : graph.nodes()) {
    if (const auto& planned = plan[node->id()])
      rewrite(*node, *planned);
    else if (!onlySelects(node->op()) && !node->op().kind().seesQuantization &&
             std::ranges::any_of(node->inputs(), isReal))
      floating.insert_range(node->origin);
  }
  return {floating.begin(), floating.end()};
}

// Rough kernels round less than int8 will. But a layer may be kept in float just because it cannot bear any rounding.
Accuracy accuracyFor(const Graph& graph, const QuantizationRequest& request) {
  const auto isFloatLayer = [&](const Node* node) { return node->op().traits().isLayer && request.staysFloat(*node); };
  const bool mayKeepLayers = request.mostError || std::ranges::any_of(graph.nodes(), isFloatLayer);
  return request.activations == DType::Int8 && !mayKeepLayers ? Accuracy::Rough : Accuracy::Statistical;
}

// Tries plans, and keeps the best so far.
class Search {
 public:
  using Planner = std::function<QuantizationPlan(Delicate, std::span<Node* const> kept)>;

  Search(const Graph& graph, Simulation& simulation, Planner planner)
      : graph_(graph), simulation_(simulation), planner_(std::move(planner)) {}

  // Says whether the plan's error is within the limit, and then makes it the best.
  Task<bool> adopts(Delicate delicate, double limit, std::span<Node* const> kept = {}) {
    QuantizationPlan tried = planner_(delicate, kept);
    const Fidelity measured = co_await simulation_.fidelityOf(tried);
    if (measured.error > limit) co_return false;
    chosen = delicate;
    plan = std::move(tried);
    fidelity = measured;
    co_return true;
  }

  // Finds few nodes with which in float the error is within the limit. Gives the layers by their effect on it.
  Task<Layers> keepFloatWithin(double limit) {
    std::vector<Node*> ranked = quantizedNodes();
    const std::vector<double> effects = co_await simulation_.effectsOf(plan, ranked);
    const Layers layers = rank(ranked, effects);
    const auto worst = [&](size_t count) { return std::span(ranked).first(count); };
    // Their number doubles until it is enough, and is then narrowed down.
    size_t tooFew = 0;
    size_t enough = 1;
    for (; enough < ranked.size(); enough *= 2) {
      if (co_await adopts({}, limit, worst(enough))) break;
      tooFew = enough;
    }
    if (enough >= ranked.size()) {
      enough = ranked.size();
      co_await adopts({}, anyError, ranked);
    }
    while (tooFew + 1 < enough) {
      const size_t middle = (tooFew + enough) / 2;
      const bool isEnough = co_await adopts({}, limit, worst(middle));
      (isEnough ? enough : tooFew) = middle;
    }
    co_return layers;
  }

  Task<Layers> layersByOwnError() {
    std::vector<Node*> nodes = quantizedNodes();
    co_return rank(nodes, co_await simulation_.layerErrorsOf(plan));
  }

  Delicate chosen;
  QuantizationPlan plan;
  Fidelity fidelity;

 private:
  std::vector<Node*> quantizedNodes() const {
    std::vector<Node*> nodes = graph_.nodes();
    std::erase_if(nodes, [&](const Node* node) { return !plan[node->id()] || onlySelects(node->op()); });
    return nodes;
  }

  // Puts the worst first.
  static Layers rank(std::vector<Node*>& nodes, const std::vector<double>& errors) {
    std::ranges::stable_sort(nodes, std::greater(), [&](const Node* node) { return errors[node->id()]; });
    Layers layers;
    for (const Node* node : nodes) layers.push_back({node->origin, errors[node->id()]});
    return layers;
  }

  const Graph& graph_;
  Simulation& simulation_;
  Planner planner_;
};

}  // namespace

QuantizationResult rehearseQuantization(Graph& graph, const Target& target, const QuantizationRequest& request) {
  WeightSurvey survey;
  const QuantizationPlan plan = planQuantization(
      graph, request, nominalCalibration(graph), survey, target,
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

Task<QuantizationResult> quantize(Graph& graph, const Samples& samples, const Target& target,
                                  const QuantizationRequest& request) {
  const bool hasWideNorms = request.wantsIntegers && runsWideNorms(target);
  const NormStatistics statistics(
      graph, [&](const Node& node) { return hasWideNorms && request.isInNorm(node) && !request.staysFloat(node); });
  const Accuracy accuracy = accuracyFor(graph, request);
  const Samples fewer = samples.spread(samplesForBalancing);
  const ChannelReaches reaches = co_await channelReaches(graph, fewer, accuracy);
  balanceChannels(graph, reaches, [&](const Node& node) { return request.staysFloat(node) || request.isInNorm(node); });
  Interpreter interpreter(runsOnSamples(accuracy));
  Calibration calibration = co_await calibrate(interpreter, graph, samples);
  const bool normsFit = statistics.fitSixteenBits(calibration);
  statistics.widen(graph, calibration);
  for (const auto& [index, range] : request.inputRanges) calibration.knownRanges[graph.inputs()[index]->id()] = range;

  // The error is measured against floats.
  if (accuracy == Accuracy::Rough) interpreter = Interpreter(runsOnSamples(Accuracy::Statistical));
  Simulation simulation(interpreter, graph, samples, accuracy);
  WeightSurvey survey;
  Search search(graph, simulation, [&](Delicate delicate, std::span<Node* const> kept) {
    return planQuantization(graph, request, calibration, survey, target, [&](const Node& node) {
      if (request.staysFloat(node) || std::ranges::contains(kept, &node)) return Precision::Float;
      if (isInnerSoftmax(node)) return delicate.softmaxes;
      if (!request.isInNorm(node)) return Precision::Usual;
      return statistics.includes(node) ? std::max(delicate.norms, Precision::Wide) : delicate.norms;
    });
  });
  co_await search.adopts({}, anyError);
  const double limit = request.mostError.value_or(anyError);
  QuantizationResult result;
  if (search.fidelity.error > limit) {
    result.layers = co_await search.keepFloatWithin(limit);
  } else {
    const double bearable = std::min(std::max(mostGrowth * search.fidelity.error, negligibleError), limit);
    bool normsAreOpen = normsFit;
    if (normsFit && request.activations == DType::Int8)
      normsAreOpen = !co_await search.adopts({.norms = Precision::Usual}, bearable);
    if (normsAreOpen) co_await search.adopts({.norms = Precision::Wide}, bearable);
    if (request.wantsIntegers &&
        std::ranges::any_of(graph.nodes(), [](const Node* node) { return isInnerSoftmax(*node); }))
      co_await search.adopts({.norms = search.chosen.norms, .softmaxes = Precision::Usual}, bearable);
    result.layers = co_await search.layersByOwnError();
  }
  static_cast<Fidelity&>(result) = search.fidelity;
  result.samples = samples.count;
  result.files = samples.files;
  result.floatNodes = applyPlan(search.plan, graph);
  statistics.restoreFloats();
  co_return result;
}

}  // namespace ferry
