#include "passes/quantize/ends.h"

#include <algorithm>
#include <set>

#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "passes/quantize/histogram.h"
#include "passes/quantize/ranges.h"

namespace ferry {
namespace {

bool isPlainInteger(const Value* value) { return isInteger(value->dtype()) && !value->isQuantized(); }

const Element* ifPerTensor(const Value* value) { return value->element().isPerTensor() ? &value->element() : nullptr; }

// How many of a node's first operands it only picks elements from, so that they share its results' scale.
size_t selectedOperandsOf(const Node& node) {
  if (!onlySelects(node.op())) return 0;
  return std::min(std::max<size_t>(node.op().kind().moves, 1), node.inputs().size());
}

// Follows plain integers from value to value, until each path has met a quantized value. Gives their element if they
// all have the same. `next` gives nothing where a path ends without one.
const Element* scaleAlong(const Value* start, std::optional<Values> (*next)(const Value*)) {
  const Element* agreed = nullptr;
  std::vector<const Value*> pending{start};
  std::set<const Value*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value->constant() || !seen.insert(value).second) continue;
    if (value->dtype() != start->dtype()) return nullptr;
    if (value->isQuantized()) {
      if (!ifPerTensor(value) || (agreed && *agreed != value->element())) return nullptr;
      agreed = &value->element();
    } else if (const std::optional<Values> further = next(value)) {
      pending.insert(pending.end(), further->begin(), further->end());
    } else {
      return nullptr;
    }
  }
  return agreed;
}

// The element that every user takes these plain integers for.
const Element* agreedScaleOf(const Value* integers) {
  return scaleAlong(integers, [](const Value* value) -> std::optional<Values> {
    Values copies;
    for (const auto& [user, slot] : value->uses()) {
      if (!user || slot >= user->inputs().size()) continue;  // an output, or read only for its size
      if (!user->is<Reinterpret>() && slot >= selectedOperandsOf(*user)) return std::nullopt;
      copies = joined(copies, user->outputs());
    }
    return copies;
  });
}

// The element that these plain integers had when they were computed.
const Element* formerScaleOf(const Value* integers) {
  return scaleAlong(integers, [](const Value* value) -> std::optional<Values> {
    const Node* producer = value->producer();
    if (!producer) return std::nullopt;
    const size_t count = producer->is<Reinterpret>() ? 1 : selectedOperandsOf(*producer);
    if (count == 0) return std::nullopt;
    return Values(producer->inputs().begin(), producer->inputs().begin() + static_cast<ptrdiff_t>(count));
  });
}

// The element of another type that spans the same real numbers.
Element movedTo(DType dtype, const Element& element) {
  if (isFloat(dtype)) return dtype;
  if (dtype == element.dtype) return element;
  const Quantization& old = *element.quantization;
  const double width = (highestOf(element.dtype) - lowestOf(element.dtype)) * old.scales[0];
  const double low = (lowestOf(element.dtype) - static_cast<double>(old.zeroPoints[0])) * old.scales[0];
  return elementFor(dtype, low, low + width);
}

Value* convertedTo(Builder& b, Value* value, const Element& element) {
  if (element.isQuantized()) return b.add(Quantize{element}, {value});
  return b.add(Dequantize(), {value});
}

}  // namespace

const Element* quantizationOfInput(const Value* input) {
  if (input->isQuantized()) return ifPerTensor(input);
  if (isPlainInteger(input)) return agreedScaleOf(input);
  for (const Use& use : input->uses())
    if (use.node && use.node->is<Quantize>()) return ifPerTensor(use.node->output());
  return nullptr;
}

const Element* quantizationOfOutput(const Value* output) {
  if (isPlainInteger(output)) return formerScaleOf(output);
  return ifPerTensor(output->producedBy<Dequantize>() ? output->producer()->input() : output);
}

void revealInputScale(Graph& graph, size_t index) {
  Value* plain = graph.inputs()[index];
  const Element* element = isPlainInteger(plain) ? agreedScaleOf(plain) : nullptr;
  if (!element) return;
  Value* quantized = graph.exchangeInput(index, plain->type().withElement(*element));
  graph.replace(plain, Builder(graph, graph.first()).add(Reinterpret{plain->element()}, {quantized}));
}

void revealOutputScale(Graph& graph, size_t index) {
  Value* plain = graph.outputs()[index];
  if (const Element* element = isPlainInteger(plain) ? formerScaleOf(plain) : nullptr)
    graph.setOperand({nullptr, index}, Builder(graph).add(Reinterpret{*element}, {plain}));
}

bool hasQuantizedEnd(const Graph& graph) {
  return std::ranges::any_of(graph.inputs(), quantizationOfInput) ||
         std::ranges::any_of(graph.outputs(), quantizationOfOutput);
}

void setInputElement(Graph& graph, size_t index, const Element& element) {
  Value* old = graph.inputs()[index];
  if (old->element() == element) return;
  Builder b(graph, graph.first());
  Value* input = graph.exchangeInput(index, old->type().withElement(element));
  graph.replace(old, convertedTo(b, input, old->element()));
}

void setInterfaceType(Graph& graph, DType dtype) {
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    const Element* quantization = quantizationOfOutput(graph.outputs()[index]);
    if (!quantization || graph.outputs()[index]->dtype() == dtype) continue;
    revealOutputScale(graph, index);
    Builder b(graph);
    graph.setOperand({nullptr, index}, convertedTo(b, graph.outputs()[index], movedTo(dtype, *quantization)));
  }
  for (size_t index = 0; index < graph.inputs().size(); ++index) {
    const Element* quantization = quantizationOfInput(graph.inputs()[index]);
    if (!quantization || graph.inputs()[index]->dtype() == dtype) continue;
    const Element element = movedTo(dtype, *quantization);
    revealInputScale(graph, index);
    setInputElement(graph, index, element);
  }
}

}  // namespace ferry
