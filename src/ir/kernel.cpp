#include "ir/kernel.h"

#include <algorithm>

#include "base/error.h"

namespace ferry {
namespace {

bool isQuantized(const Type& type) { return type.element.isQuantized(); }

bool computesOnQuantized(const Op& op, const Types& operands) {
  return !op.kind().seesQuantization && std::ranges::any_of(operands, isQuantized) && !copiesElements(op, operands);
}

}  // namespace

bool copiesElements(const Op& op, const Types& operands) {
  const size_t count = std::min(op.kind().moves, operands.size());
  if (count == 0) return false;
  const Element& element = operands[0].element;
  if (element.isPerAxis()) return false;
  return std::ranges::all_of(std::span(operands).first(count),
                             [&](const Type& type) { return type.element == element; });
}

Types inferResults(const Op& op, const Types& operands, std::span<const Element> quantized) {
  if (!computesOnQuantized(op, operands)) return op.infer(operands);
  Types real = operands;
  for (Type& type : real)
    if (isQuantized(type)) type.element = DType::Float32;
  Types results = op.infer(real);
  for (size_t i = 0; i < results.size() && !quantized.empty(); ++i) {
    const Element& element = quantized[std::min(i, quantized.size() - 1)];
    if (results[i].element == DType::Float32 && element.isQuantized()) results[i] = results[i].withElement(element);
  }
  return results;
}

std::vector<Tensor> runKernel(const Op& op, std::vector<Tensor> inputs, std::span<const Element> elements) {
  Types operands;
  for (const Tensor& input : inputs) operands.push_back(input.type());
  const Types types = inferResults(op, operands);
  if (computesOnQuantized(op, operands))
    for (Tensor& input : inputs)
      if (input.element().isQuantized()) input = input.converted(DType::Float32);

  std::vector<Tensor> results(types.size());
  if (op.kind().view) {
    results[0] = viewed(inputs.at(0), fixedSizes(types[0].shape()), op.view(inputs[0].shape()));
  } else {
    for (size_t i = 0; i < types.size(); ++i)
      if (types[i].isStatic()) results[i] = Tensor(types[i].element, fixedSizes(types[i].shape()));
    op.evaluate(inputs, results);
  }
  for (size_t i = 0; i < elements.size(); ++i)
    if (elements[i].isQuantized()) results.at(i) = results[i].converted(elements[i]);
  return results;
}

std::vector<Element> elementsOf(const Types& types) {
  std::vector<Element> elements;
  for (const Type& type : types) elements.push_back(type.element);
  return elements;
}

}  // namespace ferry
