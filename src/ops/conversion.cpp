#include "ops/conversion.h"

#include "base/error.h"
#include "ops/checks/operands.h"

namespace ferry {
namespace {

// Scales that run along an axis would be left behind if the axes moved.
std::optional<Alignment> alignmentBetween(const Element& from, const Element& to) {
  for (const Element* element : {&from, &to})
    if (element->isPerAxis()) return std::nullopt;
  return Alignment();
}

}  // namespace

Type Cast::infer(Operands operands) const {
  requireCount(operands, 1);
  if (to.dtype == DType::Other || operands[0].dtype() == DType::Other)
    unsupported("it works on elements that are not numbers");
  if (to.isQuantized()) invalid("it cannot cast to ", to);
  return operands[0].withElement(to);
}

void Cast::evaluate(Tensors inputs, Results results) const { results[0] = inputs[0].converted(to); }

std::optional<Shape> Cast::evaluateSizes(SizeTensors inputs) const {
  Shape elements = inputs[0].elements;
  for (Dim& element : elements) {
    if (to == DType::Bool && inputs[0].dtype != DType::Bool) element = 1 - equal(element, 0);
    if (to == DType::Int32 && element.isStatic()) element = static_cast<int32_t>(element.value());
  }
  return elements;
}

Type Quantize::infer(Operands operands) const {
  requireCount(operands, 1);
  const Element& from = operands[0].element;
  if (!to.isQuantized() || (!from.isQuantized() && from != DType::Float32))
    invalid(from, " cannot be quantized to ", to);
  return operands[0].withElement(to);
}

void Quantize::evaluate(Tensors inputs, Results results) const { results[0] = inputs[0].converted(to); }

std::optional<Alignment> Quantize::alignment(Operands operands) const {
  return alignmentBetween(operands[0].element, to);
}

Type Reinterpret::infer(Operands operands) const {
  requireCount(operands, 1);
  if (byteSize(operands[0].dtype()) != byteSize(to.dtype)) invalid(operands[0].element, " cannot be read as ", to);
  return operands[0].withElement(to);
}

void Reinterpret::evaluate(Tensors inputs, Results results) const {
  results[0] = inputs[0].relabelled(to, inputs[0].shape());
}

std::optional<Alignment> Reinterpret::alignment(Operands operands) const {
  return alignmentBetween(operands[0].element, to);
}

std::vector<Op> conversionOps() { return {Cast(), Quantize(), Reinterpret()}; }

}  // namespace ferry
