// Post-training quantization. It runs on a float graph that is legal for the target already, and leaves nodes that
// still need legalising.
#pragma once

#include <map>

#include "base/task.h"
#include "eval/samples.h"
#include "ops/attributes/clamp.h"
#include "rewrite/target.h"

namespace ferry {

using NodeFilter = std::function<bool(const Node&)>;

// How close the outputs stay to the float ones, simulated on some of the samples and averaged over them. An error is
// the L2 distance over the L2 norm.
struct Fidelity {
  struct Output {
    double error = 0;  // of its worst part
    Origin worstPart;  // if it is a Concat of several
    double cosine = 0;
    std::optional<double> top1;  // the share of rows whose largest element stays in its place
  };

  double error = 0;  // of the worst output
  std::vector<Output> outputs;
};

struct QuantizationResult : Fidelity {
  struct Layer {
    Origin origin;
    double error;  // that this node alone adds to its result; to the outputs, if `mostError` called for a search
  };

  std::vector<Layer> layers;  // worst first
  Origin floatNodes;          // that still compute in floats
  size_t samples = 0;
  SampleFiles files;
};

struct QuantizationRequest {
  DType activations;  // Int8 or Int16
  // Only layers are quantized: each rounds its input to a scale around zero, and gives floats.
  bool roundsWithinLayers = false;
  NodeFilter staysFloat;
  NodeFilter isInNorm;                  // also the sum of residuals that feeds a norm, whose outliers need as many bits
  std::optional<double> mostError;      // of the outputs; the layers that harm them most stay float to meet it
  bool wantsIntegers = false;           // also in norms and inner softmaxes, where a CPU is faster in floats
  bool decodesInFloats = false;         // see decodersIn
  std::map<size_t, Clamp> inputRanges;  // by the input's index: those that are known without samples
};

// Quantizes with invented ranges and runs nothing. The numbers are useless, but the graph shows what the target
// accepts.
QuantizationResult rehearseQuantization(Graph& graph, const Target& target, const QuantizationRequest& request);

// Integer activations with int8 weights, for every node that the target can run so; subgraphs stay float.
Task<QuantizationResult> quantize(Graph& graph, const Samples& samples, const Target& target,
                                  const QuantizationRequest& request);

}  // namespace ferry
