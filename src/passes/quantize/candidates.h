// Which nodes may be quantized at all.
#pragma once

#include "passes/quantize/calibration.h"

namespace ferry {

inline bool isReal(const Value* value) { return value->element() == DType::Float32; }

// By node id.
std::vector<bool> candidatesIn(const Graph& graph, const Calibration& calibration);

// By node id: the arithmetic after the last layers that applies a table, as a detector adds anchors and multiplies by
// strides, and all that follows it. Its range is the table's, which leaves each number only a few steps.
std::vector<bool> decodersIn(const Graph& graph);

// Whether the op is infinite at zero. A small operand rounds to zero, and some integer kernels then abort.
bool hasPole(const Node& node);

// A softmax that feeds further layers, as in attention. All of its probabilities matter, not only the largest.
bool isInnerSoftmax(const Node& node);

// Whether one scale for all that the node joins would leave some part only a few steps, as with boxes and their scores.
bool joinsUnlikeParts(const Node& node, const Calibration& calibration);

}  // namespace ferry
