// Small facts about a value that follow from its producer.
#pragma once

#include "ir/graph.h"

namespace ferry {

bool isMadeBy(const Value* value, const Op& op);

// A constant of zeros, perhaps broadcast.
bool isZero(const Value* value);

// Where a result of a Split begins in its operand.
Dim startOfPart(const Value* part);

// Its place among the inputs of its graph; past the last for a value that is no input.
size_t inputSlotOf(const Value* value);

}  // namespace ferry
