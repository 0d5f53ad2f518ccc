// Sequences cross the borders of loops and branches as tensor lists.
#pragma once

#include "ir/builder.h"

namespace ferry::onnx {

bool isSequence(const Value* value);
// Refuses a sequence whose items differ in shape.
Value* listOf(Builder& b, Value* sequence);
Value* sequenceOf(Builder& b, Value* list);

}  // namespace ferry::onnx
