// Two faults of ONNX Runtime with int8, which the same real numbers in uint8 do not meet.
#pragma once

#include "rewrite/target.h"

namespace ferry::onnx {

// Refuses a Dequantize whose operand must be uint8 instead.
Verdict checkSignedBytes(const Node& node, int64_t opset);

}  // namespace ferry::onnx
