// Which nodes are to be quantized, and how. The graph itself is still float, so a plan can be simulated and revised.
#pragma once

#include "passes/quantize/ranges.h"
#include "passes/quantize/weight_survey.h"

namespace ferry {

struct QuantizedNode {
  // An operand is quantized to `element` on its way in, or is replaced by `constant`. Integers have neither.
  struct Operand {
    std::optional<Element> element;
    std::optional<Constant> constant;
  };

  std::vector<Operand> operands;
  std::vector<Element> results;
  Clamp useful;  // of the first result
};

// By node id; nothing for a node that stays as it is.
using QuantizationPlan = std::vector<std::optional<QuantizedNode>>;

// Wide is int16, whatever the other activations are.
enum class Precision : uint8_t { Usual, Wide, Float };
using PrecisionOf = std::function<Precision(const Node&)>;

QuantizationPlan planQuantization(const Graph& graph, const QuantizationRequest& request,
                                  const Calibration& calibration, WeightSurvey& survey, const Target& target,
                                  const PrecisionOf& precisionOf);

}  // namespace ferry
