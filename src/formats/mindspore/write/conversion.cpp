// Changes of element type.
#include "ops/conversion.h"
#include "formats/mindspore/data_types.h"
#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"

namespace ferry::mindspore {
namespace {

using enum DType;

Term* quantizingCast(Speller& out, Term* x, const Element& to) {
  return out.call(x->type.withElement(to), "QuantDTypeCast", {x},
                  {{"from", codeOf(x->dtype())}, {"to", codeOf(to.dtype)}});
}

// Only the quantizing cast converts plain int8. It rounds, so the fraction goes first.
Spelled convert(Speller& out, const Node& node) {
  const DType from = node.input()->dtype();
  const DType to = node.output()->dtype();
  if (from != Int8 && to != Int8) return cast(out, out.input(), to);
  if (!isFloat(from) && !isFloat(to)) return cannotRun(Limit::ElementType, text("from ", from, " to ", to));
  if (from == Int8) return quantizingCast(out, out.input(), Float32);
  return quantizingCast(out, cast(out, cast(out, out.input(), Int32), Float32), Int8);
}

// Between int8 and uint8 the kernel only shifts by 128.
bool onlyChangesSign(const Element& from, const Element& to) {
  const int64_t shift = to.quantization->zeroPoints[0] - from.quantization->zeroPoints[0];
  return from.quantization->scales == to.quantization->scales && shift == (to.dtype == UInt8 ? 128 : -128);
}

Spelled quantize(Speller& out, const Node& node) {
  const Element& from = node.input()->element();
  const Element& to = node.output()->element();
  const bool isDirect = !from.isQuantized() || (from.dtype != to.dtype && onlyChangesSign(from, to));
  return quantizingCast(out, isDirect ? out.input() : quantizingCast(out, out.input(), Float32), to);
}

// The runtime widens half-precision weights as it loads.
Spelled dequantize(Speller& out, const Node& node) {
  const Value* x = node.input();
  if (!x->constant())
    return x->isQuantized() ? quantizingCast(out, out.input(), Float32) : cast(out, out.input(), Float32);
  if (x->dtype() == Float16 && !node.output()->isOutput())
    return out.constant(x->constant()->converted(Float32), x->name);
  return Refusal{Limit::NotConstant,
                 message("MindSpore Lite fails to load integer weights under float ops; use ",
                         option("quantize", "fp16"), ", or ", option("quantize", "int8"), " with samples")};
}

// Transpose is the one kernel that copies both kinds of bytes without looking at their scales.
Spelled reinterpret(Speller& out, const Node& node) {
  const DType from = node.input()->dtype();
  if ((from != Int8 && from != UInt8) || from != node.output()->dtype())
    return cannotRun(Limit::Attribute, text("from ", from, " to ", node.output()->dtype()));
  return transpose(out, out.input(), sequence(0, node.input()->rank()));
}

}  // namespace

std::vector<Spelling> conversionSpellings() {
  return {{&kindOf<Cast>, convert},
          {&kindOf<Quantize>, quantize},
          {&kindOf<Dequantize>, dequantize},
          {&kindOf<Reinterpret>, reinterpret}};
}

}  // namespace ferry::mindspore
