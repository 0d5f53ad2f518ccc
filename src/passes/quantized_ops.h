// Between ops on quantized types and their float equivalents. Both cover subgraphs, and say whether anything changed.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Quantize(op(Dequantize(x), ...)) becomes the op on the quantized values, with their own integers and scales.
bool raiseQuantizedOps(Graph& graph);

// A float model: float inputs, outputs, weights and ops. Values are still clipped to the ranges that they had.
bool dequantize(Graph& graph);

}  // namespace ferry
