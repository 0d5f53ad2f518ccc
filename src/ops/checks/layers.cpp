#include "ops/checks/layers.h"

#include "base/error.h"

namespace ferry {

void checkAlike(Operands operands, size_t least, size_t most) {
  if (operands.size() > most) invalid("it has ", operands.size(), " inputs and takes at most ", most);
  const DType dtype = operands[least - 1].dtype();
  if (!isFloat(dtype) && !isInteger(dtype)) invalid("it cannot compute on ", dtype);
  for (const Type& operand : operands)
    if (operand.dtype() != dtype) invalid("its inputs mix ", dtype, " and ", operand.dtype());
}

void checkFloats(Operands operands, size_t least, size_t most) {
  checkAlike(operands, least, most);
  if (!isFloat(operands[0].dtype())) unsupported("it computes on floats, not on ", operands[0].dtype());
}

void checkRank(std::string_view what, const Type& operand, int64_t rank) {
  if (operand.rank() != rank) invalid("its ", what, " should have rank ", rank, ", not the shape ", operand.shape());
}

void checkShape(std::string_view what, const Type& operand, const Shape& expected) {
  checkRank(what, operand, std::ssize(expected));
  for (size_t axis = 0; axis < expected.size(); ++axis)
    if (provablyDifferent(operand.shape()[axis], expected[axis]))
      invalid("its ", what, " should have the shape ", expected, ", not ", operand.shape());
}

Dim dividedExactly(const Dim& size, int64_t divisor) {
  if (provablyDifferent(floorMod(size, divisor), 0)) invalid("the size ", size, " is not a multiple of ", divisor);
  return floorDiv(size, divisor);
}

}  // namespace ferry
