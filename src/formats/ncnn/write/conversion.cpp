// Changes of type, which only round or scale: every Mat holds float32.
#include "ops/conversion.h"

#include <cmath>

#include "formats/ncnn/write/spelling.h"
#include "ir/core_ops.h"

namespace ferry::ncnn {
namespace {

Term* roundedToHalf(Speller& out, Term* x) {
  Term* half = layer(out, "Cast", x, {{"type_from", CastType::Float32}, {"type_to", CastType::Float16}});
  return layer(out, "Cast", half, {{"type_from", CastType::Float16}, {"type_to", CastType::Float32}});
}

Spelled cast(Speller& out, const Node& node) {
  const DType from = node.input()->dtype();
  const DType to = node.output()->dtype();
  Term* x = operand(out, node.input());
  if (from == to || from == DType::Bool) return x;
  if (to == DType::BFloat16) return cannotRun(Limit::ElementType, "to bfloat16");
  if (to == DType::Bool) {
    Term* size = apply(out, UnaryOp::Abs, x);
    Term* isNonZero = isAbove(out, size, 0);
    return isFloat(from) ? apply(out, BinaryOp::Max, isNonZero, negated(out, isAbove(out, size, -1))) : isNonZero;
  }
  if (to == DType::Float16) return roundedToHalf(out, x);
  return isFloat(from) && isInteger(to) ? apply(out, UnaryOp::Trunc, x) : x;
}

Spelled quantize(Speller& out, const Node& node) {
  if (node.input()->isQuantized() || !node.output()->element().isPerTensor()) return missingOp();
  return quantized(out, operand(out, node.input()), node.output()->element());
}

Spelled dequantize(Speller& out, const Node& node) {
  if (node.input()->constant()) return out.input();  // its users take it from the graph, as compact as they can
  if (node.input()->element().isPerAxis()) return missingOp();
  Term* x = operand(out, node.input());
  return node.input()->isQuantized() ? dequantized(out, x, node.input()->element()) : x;
}

Spelled reinterpret(Speller& out, const Node& node) {
  if (node.input()->dtype() != node.output()->dtype()) return missingOp();
  return operand(out, node.input());
}

}  // namespace

Term* quantized(Speller& out, Term* x, const Element& element) {
  const Quantization& parameters = *element.quantization;
  const double shrink = parameters.bits > 0 ? std::exp2(parameters.bits - (8 * byteSize(element.dtype))) : 1;
  Term* codes = apply(out, UnaryOp::Round, apply(out, BinaryOp::Mul, x, 1 / parameters.scales[0]));
  if (const int64_t zero = parameters.zeroPoints[0])
    codes = apply(out, BinaryOp::Add, codes, static_cast<double>(zero));
  return clipped(out, codes, {lowestOf(element.dtype) * shrink, std::floor(highestOf(element.dtype) * shrink)});
}

Term* dequantized(Speller& out, Term* codes, const Element& element) {
  const Quantization& parameters = *element.quantization;
  if (const int64_t zero = parameters.zeroPoints[0])
    codes = apply(out, BinaryOp::Sub, codes, static_cast<double>(zero));
  return apply(out, BinaryOp::Mul, codes, parameters.scales[0]);
}

std::vector<Spelling> conversionSpellings() {
  return {{&kindOf<Cast>, cast},
          {&kindOf<Quantize>, quantize},
          {&kindOf<Dequantize>, dequantize},
          {&kindOf<Reinterpret>, reinterpret}};
}

}  // namespace ferry::ncnn
