// Post-training quantization. It runs on a float graph that is legal for the target already, and leaves nodes that
// still need legalising.
#pragma once

#include <map>

#include "eval/samples.h"
#include "ops/attributes/clamp.h"
#include "rewrite/target.h"

namespace ferry {

using NodeFilter = std::function<bool(const Node&)>;

struct QuantizationResult {
  struct Layer {
    Origin origin;
    double error;  // that this node alone adds to its result: the L2 distance over the L2 norm
  };

  double error = 0;           // of the graph's outputs, simulated on the first samples
  std::vector<Layer> layers;  // worst first
  Origin floatNodes;          // that still compute in floats
};

struct QuantizationRequest {
  DType activations;  // Int8 or Int16
  NodeFilter staysFloat;
  NodeFilter isInNorm;                  // also the sum of residuals that feeds a norm, whose outliers need as many bits
  std::optional<double> mostError;      // of the outputs; the worst layers stay float until it is met
  std::map<size_t, Clamp> inputRanges;  // by the input's index: those that are known without samples
};

// Quantizes with invented ranges and runs nothing. The numbers are useless, but the graph shows what the target
// accepts.
QuantizationResult rehearseQuantization(Graph& graph, const Target& target, const QuantizationRequest& request);

// Integer activations with int8 weights, for every node that the target can run so; subgraphs stay float.
QuantizationResult quantize(Graph& graph, const Samples& samples, const Target& target,
                            const QuantizationRequest& request);

}  // namespace ferry
