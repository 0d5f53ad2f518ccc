#include "ir/core_ops.h"

#include "base/error.h"
#include "ir/graph.h"

namespace ferry {

void Sizes::fields(Fields& field) {
  field("elements", elements);
  field("shape", shape);
  field("element", element);
  field("isSealed", isSealed);
}

Type Sizes::infer(Operands /*operands*/) const {
  if (product(shape) != std::ssize(elements)) invalid(elements.size(), " sizes do not fill the shape ", shape);
  return {element, shapeOf(shape)};
}

void Sizes::evaluate(Tensors /*inputs*/, Results results) const {
  results[0] = Tensor::ofInts(element, shape, fixedSizes(elements));
}

Type ReadSizes::infer(Operands operands) const {
  if (!isInteger(operands[0].dtype())) invalid("sizes must be integers, not ", operands[0].dtype());
  return operands[0];
}

Type Dequantize::infer(Operands operands) const {
  const Element& stored = operands[0].element;
  if (!stored.isQuantized() && stored.dtype != DType::Float16) invalid(stored, " cannot be dequantized");
  return operands[0].withElement(DType::Float32);
}

void Dequantize::evaluate(Tensors inputs, Results results) const { results[0] = inputs[0].converted(DType::Float32); }

std::optional<Alignment> Dequantize::alignment(Operands operands) const {
  if (operands[0].element.isPerAxis()) return std::nullopt;
  return Alignment();
}

Types If::infer(Operands /*operands*/) const { fail(ErrorCode::Internal, "an If was built without its branches"); }

Types While::infer(Operands /*operands*/) const { fail(ErrorCode::Internal, "a While was built without its body"); }

const Constant* weightsOf(const Value* value) {
  return (value->producedBy<Dequantize>() ? value->producer()->input() : value)->constant();
}

std::optional<Shape> knownSizes(const Value* value) {
  if (const auto* sizes = value->producedBy<Sizes>(); sizes && !sizes->isSealed) return sizes->elements;
  const Constant* constant = value->constant();
  if (!constant || constant->count() > mostSizeElements || value->isQuantized()) return std::nullopt;
  if (!isInteger(value->dtype()) && value->dtype() != DType::Bool) return std::nullopt;
  return shapeOf(constant->ints());
}

}  // namespace ferry
