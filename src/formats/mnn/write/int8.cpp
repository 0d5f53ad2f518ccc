#include "formats/mnn/write/int8.h"

namespace ferry::mnn {
namespace {

// The kernels that translate int8 need a batch and channels.
Term* translated(Speller& out, std::string_view op, Term* x, const Element& to, Attributes attributes) {
  if (x->rank() >= 2) return out.call(x->type.withElement(to), op, {x}, std::move(attributes));
  Term* row = reshape(out, x, {1, elementCount(x->shape())});
  return reshape(out, translated(out, op, row, to, std::move(attributes)), x->shape());
}

}  // namespace

bool isCoded(const Element& element) { return element.isPerTensor() && byteSize(element.dtype) == 1; }

int64_t zeroPointOf(const Element& element) { return element.quantization->zeroPoints[0] + codeOfZero(element.dtype); }

Term* floatToInt8(Speller& out, Term* x, const Element& to, double scale, int64_t zeroPoint, const Attributes& more) {
  return translated(out, "FloatToInt8", x, to,
                    joined(Attributes{{"tensor_scales", std::vector{1 / scale}}, {"zero_point", zeroPoint}}, more));
}

Term* int8ToFloat(Speller& out, Term* x, double scale, int64_t zeroPoint) {
  return translated(out, "Int8ToFloat", x, DType::Float32,
                    {{"tensor_scales", std::vector{scale}}, {"zero_point", zeroPoint}});
}

Term* quantize(Speller& out, Term* x, const Element& to) {
  return floatToInt8(out, x, to, to.quantization->scales[0], zeroPointOf(to));
}

Term* dequantize(Speller& out, Term* x) {
  return int8ToFloat(out, x, x->element().quantization->scales[0], zeroPointOf(x->element()));
}

// Two fields that the kernel ignores record what the integers stand for.
Term* fromIntegers(Speller& out, Term* x, const Element& to) {
  const Attributes meaning{{"scales", to.quantization->scales}, {"output_zero_point", zeroPointOf(to)}};
  return floatToInt8(out, cast(out, x, DType::Float32), to, 1, codeOfZero(to.dtype), meaning);
}

Term* toIntegers(Speller& out, Term* x) {
  return cast(out, int8ToFloat(out, x, 1, codeOfZero(x->dtype())), x->dtype());
}

}  // namespace ferry::mnn
