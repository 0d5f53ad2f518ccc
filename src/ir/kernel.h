// Runs one op's own kernel, with the meaning that quantized types give it.
#pragma once

#include "ir/op.h"

namespace ferry {

// Whether the op copies stored elements as they are, so that its results keep the first operand's element type.
bool copiesElements(const Op& op, const Types& operands);

// The results' types. Where quantized operands are computed on, float32 results take the elements in `quantized`.
Types inferResults(const Op& op, const Types& operands, std::span<const Element> quantized = {});

// For an op that has a kernel and no symbols left. `elements` are those of the node's results.
std::vector<Tensor> runKernel(const Op& op, std::vector<Tensor> inputs, std::span<const Element> elements);

std::vector<Element> elementsOf(const Types& types);

}  // namespace ferry
