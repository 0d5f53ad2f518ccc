// Between real numbers and the plain integers that ONNX holds them in.
#pragma once

#include "formats/onnx/read/reading.h"

namespace ferry::onnx {

// real = (stored - zeroPoint) * scale, with one pair for the whole tensor or one for each index along `axis`.
struct Linear {
  Value* scale;
  Value* zeroPoint = nullptr;  // null is zero
  int64_t axis = 0;
};

// Input `index` and the one after it.
Linear linearAt(const Reading& n, size_t index, int64_t axis = 0);

// Constant parameters become part of a quantized type; others are plain arithmetic. Real numbers are float32.
Expr dequantized(const Expr& x, const Linear& linear);
// The integers are of the zero point's type, or else of `stored`.
Expr quantized(const Expr& x, const Linear& linear, const Element& stored = DType::UInt8);

struct Blocks {
  int64_t size;
  int bits = 8;               // unless the integers' type says so
  bool roundsInputs = false;  // as in BlockWeights
};

// With a scale and a zero point for each block of neighbours along the axis.
Expr dequantizedBlocks(const Expr& x, const Linear& linear, Blocks form);

inline Value* givenOrNull(const Reading& n, size_t index) { return n.hasData(index) ? n.optional(index) : nullptr; }

}  // namespace ferry::onnx
