#include "ops/checks/operands.h"

#include "base/error.h"

namespace ferry {
namespace {

void requireElement(bool holds, const Type& operand, std::string_view wanted) {
  if (operand.dtype() == DType::Other) unsupported("it works on elements that are not numbers");
  if (!holds) invalid("it needs ", wanted, ", not ", operand.element);
}

}  // namespace

void requireCount(Operands operands, size_t count) {
  if (operands.size() != count) invalid("it has ", operands.size(), " inputs and needs ", count);
}

void requireNumbers(const Type& operand) {
  requireElement(isFloat(operand.dtype()) || isInteger(operand.dtype()), operand, "numbers");
}

void requireFloats(const Type& operand) { requireElement(isFloat(operand.dtype()), operand, "floats"); }
void requireIntegers(const Type& operand) { requireElement(isInteger(operand.dtype()), operand, "integers"); }
void requireBools(const Type& operand) { requireElement(operand.dtype() == DType::Bool, operand, "bools"); }

void requireIndices(const Element& element) {
  if (element != DType::Int32 && element != DType::Int64) invalid("indices must be int32 or int64, not ", element);
}

void requireSameElement(const Type& a, const Type& b) {
  if (a.element != b.element) invalid("its inputs mix ", a.element, " and ", b.element);
}

void requireScalar(const Type& operand) {
  if (operand.rank() != 0) invalid("it needs a scalar, not ", operand);
}

void requireAxis(int64_t axis, int64_t rank) {
  if (axis < 0 || axis >= rank) invalid("axis ", axis, " is out of range for rank ", rank);
}

void requireEntries(size_t count, const Type& operand) {
  if (count != operand.shape().size()) invalid("it describes ", count, " axes, but its input is ", operand);
}

void requireNotNegative(const Shape& sizes) {
  for (const Dim& size : sizes)
    if (size.upperBound() < 0) invalid("one of ", sizes, " is negative");
}

Shape unifyShapes(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) invalid("the shapes ", a, " and ", b, " should be equal");
  Shape shape;
  for (size_t axis = 0; axis < a.size(); ++axis) shape.push_back(unify(a[axis], b[axis]));
  return shape;
}

Ints differingAxes(const Shape& a, const Shape& b) {
  Ints axes = sequence(0, std::ssize(a));
  std::erase_if(axes, [&](int64_t axis) { return a[axis] == b.at(axis); });
  return axes;
}

Type broadcastType(Operands operands, Element element) {
  Shape shape;
  for (const Type& operand : operands) {
    if (!operand.isRanked()) return Type::unranked(std::move(element));
    shape = broadcastShapes(shape, operand.shape());
  }
  return {std::move(element), std::move(shape)};
}

}  // namespace ferry
