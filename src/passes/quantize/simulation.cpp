#include "passes/quantize/simulation.h"

#include <algorithm>
#include <cmath>

#include "ops/kernels/elementwise_kernel.h"

namespace ferry {
namespace {

// A layer's error varies little between samples, and each sample costs much.
constexpr size_t samplesForLayers = 2;

// What one sample shows of one output. Figures hold these one after another.
enum Figure : uint8_t { ErrorFigure, PartFigure, CosineFigure, TopFigure, FiguresOfOutput };
constexpr double absent = -1;

Fidelity summarise(const std::vector<Figures>& samples, const Graph& graph) {
  const auto count = static_cast<double>(samples.size());
  Fidelity fidelity;
  fidelity.outputs.resize(graph.outputs().size());
  std::vector<double> worstOfSample(samples.size());
  for (size_t index = 0; index < fidelity.outputs.size(); ++index) {
    Fidelity::Output& output = fidelity.outputs[index];
    double worst = 0;
    double worstPart = absent;
    output.top1 = 0;
    for (size_t sample = 0; sample < samples.size(); ++sample) {
      const double* figures = &samples[sample][index * FiguresOfOutput];
      output.error += figures[ErrorFigure] / count;
      output.cosine += figures[CosineFigure] / count;
      if (figures[TopFigure] == absent) output.top1.reset();
      if (output.top1) *output.top1 += figures[TopFigure] / count;
      if (figures[ErrorFigure] > worst) worstPart = figures[PartFigure];
      worst = std::max(worst, figures[ErrorFigure]);
      worstOfSample[sample] = std::max(worstOfSample[sample], figures[ErrorFigure]);
    }
    for (const Node* node : graph.nodes())
      if (static_cast<double>(node->id()) == worstPart) output.worstPart = node->origin;
  }
  for (const double error : worstOfSample) fidelity.error += error / count;
  return fidelity;
}

}  // namespace

Simulation::Simulation(Interpreter& interpreter, const Graph& graph, const Samples& samples, Accuracy accuracy)
    : interpreter_(interpreter),
      graph_(graph),
      samples_(samples.spread(measuredSamples)),
      rounded_(accuracy),
      expected_(samples_.count) {}

const std::vector<ExpectedOutput>& Simulation::expectedOf(size_t sample) {
  if (!expected_[sample]) expected_[sample] = runReference(interpreter_, graph_, samples_.load(sample), {});
  return *expected_[sample];
}

Figures Simulation::measureOutputs(const QuantizationPlan& plan, size_t sample) {
  const auto around = [&](const Node& node, std::vector<Tensor> inputs, const Interpreter::Step& step) {
    const auto& planned = plan[node.id()];
    return planned ? rounded_.run(node, *planned, std::move(inputs), step) : step(std::move(inputs));
  };
  const std::vector<Tensor> actual = interpreter_.run(graph_, samples_.load(sample), around);
  Figures figures;
  for (size_t i = 0; i < actual.size(); ++i) {
    const ExpectedOutput& expected = expectedOf(sample)[i];
    const auto [error, part] = errorOf(actual[i], expected, Measure::L2);
    figures.insert(figures.end(),
                   {error, part && part->producer() ? static_cast<double>(part->producer()->id()) : absent,
                    cosine(actual[i], expected.tensor), topAgreement(actual[i], expected).value_or(absent)});
  }
  return figures;
}

Task<Fidelity> Simulation::fidelityOf(const QuantizationPlan& plan) {
  const auto measure = [&](size_t sample) { return measureOutputs(plan, sample); };
  co_return summarise(co_await figuresOfEach(Stage::Measuring, samples_.count, measure), graph_);
}

Figures Simulation::measureLayers(const QuantizationPlan& plan, size_t sample) {
  Figures errors(graph_.nodeCount());
  const auto around = [&](const Node& node, const std::vector<Tensor>& inputs, const Interpreter::Step& step) {
    std::vector<Tensor> exact = step(inputs);
    if (const auto& planned = plan[node.id()]) {
      const Tensor actual = clipped(rounded_.run(node, *planned, inputs, step)[0], planned->useful);
      errors[node.id()] = distance(actual, clipped(exact[0], planned->useful), Measure::L2);
    }
    return exact;
  };
  expected_[sample] = runReference(interpreter_, graph_, samples_.load(sample), around);
  return errors;
}

Task<std::vector<double>> Simulation::layerErrorsOf(const QuantizationPlan& plan) {
  const size_t count = std::min(samples_.count, samplesForLayers);
  const auto measure = [&](size_t item) { return measureLayers(plan, item * samples_.count / count); };
  const std::vector<Figures> samples = co_await figuresOfEach(Stage::Measuring, count, measure);
  std::vector<double> errors(graph_.nodeCount());
  for (const Figures& sample : samples)
    for (size_t id = 0; id < errors.size(); ++id) errors[id] += sample[id] / static_cast<double>(count);
  co_return errors;
}

void Simulation::keepResultsOf(size_t sample) {
  if (kept_.sample == sample) return;
  kept_ = {sample, samples_.load(sample), std::vector<std::vector<Tensor>>(graph_.nodeCount())};
  int64_t bytesLeft = keptBytesForSamples;
  const auto around = [&](const Node& node, std::vector<Tensor> inputs, const Interpreter::Step& step) {
    std::vector<Tensor> results = step(std::move(inputs));
    for (const Tensor& result : results) bytesLeft -= std::ssize(result.bytes());
    if (bytesLeft >= 0) kept_.results[node.id()] = results;
    return results;
  };
  expected_[sample] = runReference(interpreter_, graph_, kept_.inputs, around);
}

double Simulation::measureEffect(const Node& quantized, const QuantizedNode& planned, size_t sample) {
  keepResultsOf(sample);
  std::vector<bool> isAffected(graph_.nodeCount());
  const auto comesAffected = [&](const Value* value) {
    return value->producer() && isAffected[value->producer()->id()];
  };
  for (const Node* node = &quantized; node; node = node->next())
    isAffected[node->id()] = node == &quantized || std::ranges::any_of(node->inputs(), comesAffected) ||
                             std::ranges::any_of(node->anchors(), comesAffected);
  const auto around = [&](const Node& node, std::vector<Tensor> inputs, const Interpreter::Step& step) {
    if (&node == &quantized) return rounded_.run(node, planned, std::move(inputs), step);
    const std::vector<Tensor>& before = kept_.results[node.id()];
    return isAffected[node.id()] || before.empty() ? step(std::move(inputs)) : before;
  };
  const std::vector<Tensor> actual = interpreter_.run(graph_, kept_.inputs, around);
  double worst = 0;
  for (size_t i = 0; i < actual.size(); ++i)
    worst = std::max(worst, errorOf(actual[i], expectedOf(sample)[i], Measure::L2).error);
  return worst;
}

Task<std::vector<double>> Simulation::effectsOf(const QuantizationPlan& plan, const std::vector<Node*>& nodes) {
  const size_t count = std::min(samples_.count, samplesForLayers);
  const auto measure = [&](size_t item) {
    const Node& node = *nodes[item % nodes.size()];
    return Figures{measureEffect(node, *plan[node.id()], item / nodes.size() * samples_.count / count)};
  };
  const std::vector<Figures> items = co_await figuresOfEach(Stage::Ranking, count * nodes.size(), measure);
  kept_ = {};
  std::vector<double> effects(graph_.nodeCount());
  for (size_t item = 0; item < items.size(); ++item)
    effects[nodes[item % nodes.size()]->id()] += items[item][0] / static_cast<double>(count);
  co_return effects;
}

}  // namespace ferry
