// Runs a float node as it would run once quantized: its operands and results are rounded, and it computes in floats.
#pragma once

#include <unordered_map>

#include "eval/interpreter.h"
#include "ops/kernels/layer_kernel.h"
#include "passes/quantize/plan.h"

namespace ferry {

class RoundedNodes {
 public:
  explicit RoundedNodes(Accuracy accuracy) : accuracy_(accuracy) {}

  // `inputs` and `step` are those of Interpreter::Around.
  std::vector<Tensor> run(const Node& node, const QuantizedNode& planned, std::vector<Tensor> inputs,
                          const Interpreter::Step& step);

 private:
  // A node's rounded constants. They serve every plan that gives its operands the same elements.
  struct Weights {
    std::vector<Element> elements;
    std::optional<PackedLayer> layer;
    std::vector<Tensor> operands;  // unless it is a layer
    int64_t bytes = 0;
  };

  // As a conversion to the element and back, in one pass.
  static Tensor rounded(const Tensor& tensor, const Element& element);
  Weights weightsOf(const Node& node, const QuantizedNode& planned);

  Accuracy accuracy_;
  std::unordered_map<const Node*, Weights> kept_;
  int64_t keptBytes_ = 0;
};

}  // namespace ferry
