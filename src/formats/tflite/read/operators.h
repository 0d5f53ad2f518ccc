// From an operator of the file to a node of the listing.
#pragma once

#include "formats/tflite/read/reading.h"

namespace ferry::tflite {

// Null if there is none.
const OperatorReader* readerFor(const Operator& op, const OperatorReaders& readers);

// Without inputs and outputs. An operator that has no reader passes through.
ListedNode listedNodeOf(const Operator& op, const OperatorReader* reader);

// Kernels that move bytes give them whatever quantization the file declares for the result.
Value* withDeclaredElement(Builder& b, Value* value, const Element& declared);
Values withDeclaredElements(const Reading& n, Values results);

}  // namespace ferry::tflite
