// Quantized tensors. They are int8 in the kernels' own coding, which only FloatToInt8 and Int8ToFloat can translate.
#pragma once

#include "formats/mnn/write/spelling.h"

namespace ferry::mnn {

// Whether it is in the kernels' coding: bytes with one scale.
bool isCoded(const Element& element);
// The kernels have only int8, so uint8 is held 128 lower.
int64_t zeroPointOf(const Element& element);

// With any scale and zero point. The bounds are "min" and "max".
Term* floatToInt8(Speller& out, Term* x, const Element& to, double scale, int64_t zeroPoint,
                  const Attributes& more = {});
Term* int8ToFloat(Speller& out, Term* x, double scale, int64_t zeroPoint);
// With the element's own.
Term* quantize(Speller& out, Term* x, const Element& to);
Term* dequantize(Speller& out, Term* x);
// Between a quantized tensor and its integers as a plain one.
Term* fromIntegers(Speller& out, Term* x, const Element& to);
Term* toIntegers(Speller& out, Term* x);

// As `convolution`, for a quantized input and result.
Spelled integerConvolution(Speller& out, const Node& node, std::string_view op, Term* x, const Constant& weights,
                           const Type& result, Attributes attributes);

}  // namespace ferry::mnn
