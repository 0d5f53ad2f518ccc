#include "passes/quantize/rounded_nodes.h"

#include <algorithm>

namespace ferry {
namespace {

bool isLayerWithWeights(const Node& node, const QuantizedNode& planned) {
  const auto hasConstant = [](const QuantizedNode::Operand& operand) { return operand.constant.has_value(); };
  return planned.operands.size() > 1 && !planned.operands[0].constant &&
         std::ranges::all_of(std::span(planned.operands).subspan(1), hasConstant) &&
         PackedLayer::suits(node.op(), node.input(1)->type());
}

}  // namespace

RoundedNodes::Weights RoundedNodes::weightsOf(const Node& node, const QuantizedNode& planned) {
  Weights weights;
  for (const auto& [element, constant] : planned.operands)
    weights.elements.push_back(constant ? constant->element() : element.value_or(Element()));
  if (const auto older = kept_.find(&node); older != kept_.end()) {
    if (older->second.elements == weights.elements) return older->second;
    keptBytes_ -= older->second.bytes;
    kept_.erase(older);
  }
  for (const auto& [element, constant] : planned.operands) {
    weights.operands.push_back(constant ? constant->converted(DType::Float32).load() : Tensor());
    weights.bytes += std::ssize(weights.operands.back().bytes());
  }
  if (isLayerWithWeights(node, planned)) {
    weights.layer.emplace(node.op(), node.input()->type(), std::span(weights.operands).subspan(1), accuracy_);
    weights.operands.clear();
    weights.bytes = weights.layer->byteCount();
  }
  if (keptBytes_ + weights.bytes <= keptBytesForSamples) {
    keptBytes_ += weights.bytes;
    kept_.emplace(&node, weights);
  }
  return weights;
}

std::vector<Tensor> RoundedNodes::run(const Node& node, const QuantizedNode& planned, std::vector<Tensor> inputs,
                                      const Interpreter::Step& step) {
  const Weights weights = weightsOf(node, planned);
  inputs.resize(weights.layer ? 1 : planned.operands.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [element, constant] = planned.operands[i];
    if (element) inputs[i] = rounded(inputs[i], *element);
    if (constant) inputs[i] = weights.operands[i];
  }
  std::vector<Tensor> results = weights.layer ? std::vector{(*weights.layer)(inputs[0])} : step(std::move(inputs));
  for (size_t i = 0; i < results.size(); ++i) results[i] = rounded(results[i], planned.results[i]);
  return results;
}

}  // namespace ferry
