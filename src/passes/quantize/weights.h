// Scales for weights. Finding them reads the weights once, in slabs; the integers are made while the output streams.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Calls `visit` with each index of axis 0 of a float32 constant, and its elements.
void forEachRow(const Constant& weights, const std::function<void(int64_t row, std::span<const float>)>& visit);

// The largest magnitude in each index of axis 0; infinite where an element is not finite.
std::vector<double> rowMagnitudes(const Constant& weights);

// Symmetric int8 for such magnitudes, with a scale for each or with one for all.
Element symmetricInt8(std::vector<double> magnitudes, bool perRow);

// With one scale. Nothing if a weight is infinite.
std::optional<Element> elementSpanning(const Constant& weights, DType dtype, bool isSymmetric = false);

}  // namespace ferry
