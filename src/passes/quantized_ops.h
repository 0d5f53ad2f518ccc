// Between ops on quantized types and their float equivalents. All of these cover subgraphs, and a bool says whether
// anything changed.
#pragma once

#include <set>

#include "ir/graph.h"

namespace ferry {

// Quantize(op(Dequantize(x), ...)) becomes the op on the quantized values, with their own integers and scales.
bool raiseQuantizedOps(Graph& graph);

// A float model: float inputs, outputs, weights and ops. Values are still clipped to the ranges that they had.
bool dequantize(Graph& graph);

// Whether it is computed, and quantized to more than 8 bits.
bool isWideQuantized(const Value* value);
// Inner values of that kind become floats, which are rounded and clipped as they were.
bool simulateWideQuantized(Graph& graph);

// The source nodes, by how the nodes that stand for them compute.
struct Arithmetic {
  void add(Graph& graph);

  std::set<uint32_t> quantized;
  std::set<uint32_t> floating;
};
Origin turnedToFloats(const Arithmetic& before, const Arithmetic& after);

}  // namespace ferry
