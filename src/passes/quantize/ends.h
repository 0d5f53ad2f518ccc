// The element types of a quantized graph's inputs and outputs.
#pragma once

#include "ir/graph.h"

namespace ferry {

// The quantized element that an input has or is turned into, or that an output has or is made from. Null if none.
const Element* quantizationOfInput(const Value* input);
const Element* quantizationOfOutput(const Value* output);

// A format without quantized types has plain integers at its ends, and their scales on the nodes next to them. These
// move such a scale onto the end. The stored integers stay the same.
void revealInputScale(Graph& graph, size_t index);
void revealOutputScale(Graph& graph, size_t index);

// Whether `setInterfaceType` has any input or output to work on.
bool hasQuantizedEnd(const Graph& graph);

// The input now has this element, and is converted to its old one inside the graph.
void setInputElement(Graph& graph, size_t index, const Element& element);

// Float inputs and outputs that border on quantized values, and quantized ones, get this element type.
void setInterfaceType(Graph& graph, DType dtype);

}  // namespace ferry
