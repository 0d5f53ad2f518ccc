// Checks that the `infer` of many ops share. Each failure is an error in the model.
#pragma once

#include "ir/op.h"

namespace ferry {

void requireCount(Operands operands, size_t count);
// Integers or floats.
void requireNumbers(const Type& operand);
void requireFloats(const Type& operand);
void requireIntegers(const Type& operand);
void requireBools(const Type& operand);
void requireIndices(const Element& element);
void requireSameElement(const Type& a, const Type& b);
void requireScalar(const Type& operand);
// The axis must not count from the end.
void requireAxis(int64_t axis, int64_t rank);
// For an attribute that has one entry for each axis.
void requireEntries(size_t count, const Type& operand);
void requireNotNegative(const Shape& sizes);

// The sizes of two shapes that the model promises are equal.
Shape unifyShapes(const Shape& a, const Shape& b);
// The axes at which two shapes of one rank are not provably equal.
Ints differingAxes(const Shape& a, const Shape& b);
// What all operands broadcast to; unranked if one of them is.
Type broadcastType(Operands operands, Element element);

}  // namespace ferry
