// The error that a plan would cause, found by rounding within the float graph.
#pragma once

#include "eval/agreement.h"
#include "passes/quantize/rounded_nodes.h"

namespace ferry {

// Runs on a few of the samples only.
class Simulation {
 public:
  // `accuracy` is that of the quantized layers. The interpreter runs the float ones.
  Simulation(Interpreter& interpreter, const Graph& graph, const Samples& samples, Accuracy accuracy);

  Task<Fidelity> fidelityOf(const QuantizationPlan& plan);

  // By node id: the error of a node's own result when it alone is quantized as planned.
  Task<std::vector<double>> layerErrorsOf(const QuantizationPlan& plan);

  // By node id: the error of the graph's outputs when that node alone, one of `nodes`, is quantized as planned.
  Task<std::vector<double>> effectsOf(const QuantizationPlan& plan, const std::vector<Node*>& nodes);

 private:
  const std::vector<ExpectedOutput>& expectedOf(size_t sample);
  Figures measureOutputs(const QuantizationPlan& plan, size_t sample);
  Figures measureLayers(const QuantizationPlan& plan, size_t sample);
  double measureEffect(const Node& node, const QuantizedNode& planned, size_t sample);
  void keepResultsOf(size_t sample);

  Interpreter& interpreter_;
  const Graph& graph_;
  Samples samples_;
  RoundedNodes rounded_;
  std::vector<std::optional<std::vector<ExpectedOutput>>> expected_;  // by sample

  // The float run of one sample, so that only what follows a quantized node has to run again.
  struct {
    std::optional<size_t> sample;
    std::vector<Tensor> inputs;
    std::vector<std::vector<Tensor>> results;  // by node id; empty for those that there was no room for
  } kept_;
};

}  // namespace ferry
