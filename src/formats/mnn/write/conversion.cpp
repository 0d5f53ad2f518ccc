// Changes of element type.
//
// The runtime holds bools and all integers wider than a byte in int32. For uint32 those are its bits. The others keep
// their value, because the only casts to them are from numbers that fit.
#include "ops/conversion.h"

#include "formats/kit/formulas.h"
#include "formats/mnn/write/int8.h"
#include "ir/core_ops.h"

namespace ferry::mnn {
namespace {

using enum DType;

bool isExactCast(DType from, DType to) {
  if (from == to) return true;
  // The kernel tests the bits of a float, so that -0 is true.
  if (to == Bool) return false;
  if (to == BFloat16) return false;  // nothing would round
  if (from == UInt32 || from == UInt64) return to == Int32 || (from == UInt64 && isFloat(to));
  // A float64 is held as a float32, and must not be taken for more than that.
  if (isFloat(from)) return isFloat(to) || (from != Float64 && (byteSize(to) <= 2 || to == Int32));
  if (isFloat(to)) return to != Float64 || byteSize(from) <= 2;
  if (isByte(to)) return !isByte(from);
  if (to == UInt32) return true;
  if (to == UInt64) return from == Bool || isUnsigned(from);
  return to == Int32 || to == Int64 || from == Bool || from == UInt8 || (from == Int8 && to == Int16);
}

Spelled convert(Speller& out, const Node& node) {
  const DType from = node.input()->dtype();
  const DType to = node.output()->dtype();
  if (!isExactCast(from, to)) return cannotRun(Limit::ElementType, text("from ", from, " to ", to));
  return cast(out, out.input(), to);
}

Spelled quantization(Speller& out, const Node& node) {
  const Element& from = node.input()->element();
  const Element& to = node.output()->element();
  if (!isCoded(to) || to.quantization->bits > 0 || (from.isQuantized() && !isCoded(from)))
    return cannotRun(Limit::Op, "on these quantized types");
  if (!from.isQuantized()) return quantize(out, out.input(), to);
  if (from.quantization->scales == to.quantization->scales && zeroPointOf(from) == zeroPointOf(to))
    return out.call("Identity", out.inputs());
  return quantize(out, dequantize(out, out.input()), to);
}

// The runtime computes this once, as it loads. Convolutions take their weights as they are stored, and leave it unused.
Spelled asFloats(Speller& out, const Value& value) {
  const Constant& weights = *value.constant();
  if (weights.dtype() == Float16) {
    Term* halves = out.constant(weights, value.name);
    halves->type.element = Float32;
    halves->attributes = {{"stays_half", true}};
    return out.call("Identity", {halves});
  }
  if (!weights.element().isQuantized() || !isByte(weights.dtype()))
    return cannotRun(Limit::NotConstant, "on weights of this type");
  return expandedWeights(out, weights, value.name, {cast, "SUB", "MUL"});
}

Spelled dequantization(Speller& out, const Node& node) {
  const Value& x = *node.input();
  if (x.constant()) return asFloats(out, x);
  if (!x.isQuantized()) return cast(out, out.input(), Float32);
  if (!isCoded(x.element())) return cannotRun(Limit::Op, "on this quantized type");
  return dequantize(out, out.input());
}

// Only a tensor with one scale is in the kernels' coding. No kernel takes the others, so they stay plain integers.
Spelled reinterpret(Speller& out, const Node& node) {
  const Element& from = node.input()->element();
  const Element& to = node.output()->element();
  if (from.dtype != to.dtype) return missingOp();
  if (isCoded(from) == isCoded(to)) return out.call("Identity", out.inputs());
  return isCoded(to) ? fromIntegers(out, out.input(), to) : toIntegers(out, out.input());
}

}  // namespace

std::vector<Spelling> conversionSpellings() {
  return {{&kindOf<Cast>, convert},
          {&kindOf<Quantize>, quantization},
          {&kindOf<Dequantize>, dequantization},
          {&kindOf<Reinterpret>, reinterpret}};
}

}  // namespace ferry::mnn
