// Products and look-ups that take their weights in integers, without widening all of them first.
#pragma once

#include "formats/onnx/write/spelling.h"

namespace ferry::onnx {

// Whether it is a Dense of dynamic range that has an integer form.
bool multipliesIntegers(const Node& node);

// A Dense without its bias, or a Gather. Null if the weights have no such form.
Term* compactProduct(Speller& out, const Node& dense);
Term* compactLookup(Speller& out, const Node& gather);

}  // namespace ferry::onnx
