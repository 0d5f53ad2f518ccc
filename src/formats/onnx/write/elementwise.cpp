// Arithmetic, activations, and changes of element type.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "formats/onnx/tensors.h"
#include "formats/onnx/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/binary.h"
#include "ops/conversion.h"
#include "ops/unary.h"

namespace ferry::onnx {
namespace {

// For opsets without Gelu, in the very form that ONNX Runtime fuses.
Term* geluInParts(Speller& out, Term* x, bool usesTanh) {
  const auto with = [&](std::string_view op, Term* y, double number) {
    return out.call(op, {y, out.scalar(number, x->dtype())});
  };
  const auto cubic = [&] { return out.call("Add", {x, with("Mul", with("Pow", x, 3), geluTanhCubic)}); };
  Term* odd = usesTanh ? out.call("Tanh", {with("Mul", cubic(), geluTanhScale)})
                       : out.call("Erf", {with("Div", x, std::numbers::sqrt2)});
  return out.call("Mul", {with("Mul", x, 0.5), with("Add", odd, 1)});
}

Spelled unary(Speller& out, const Node& node) {
  Term* x = out.input();
  switch (node.as<Unary>()->kind) {
    case Unary::Rsqrt: return out.call("Reciprocal", {out.call("Sqrt", {x})});
    case Unary::Square: return out.call("Mul", {x, x});
    case Unary::Swish: return out.call("Mul", {x, out.call("Sigmoid", {x})});
    case Unary::HardSigmoid: return out.call("HardSigmoid", {x}, {{"alpha", 1.0 / 6}});
    case Unary::Gelu: return out.version() < 20 ? geluInParts(out, x, false) : out.call("Gelu", {x});
    case Unary::GeluTanh:
      return out.version() < 20 ? geluInParts(out, x, true) : out.call("Gelu", {x}, {{"approximate", "tanh"}});
    case Unary::BitNot: return out.call("BitwiseNot", {x});
    case Unary::IsNan: return out.call("IsNaN", {x});
    case Unary::Erfc:
    case Unary::Expm1:
    case Unary::Log1p: return noSuchOp(node);
    default: return out.call(node.op().label(), {x});
  }
}

// ONNX Runtime turns (1 / a) * b into b / a, even for integers.
Term* divide(Speller& out, const Node& node) {
  const Constant* numerator = node.input()->constant();
  if (!isInteger(node.input()->dtype()) || !numerator || numerator->count() != 1 || numerator->uniformValue() != 1)
    return out.call("Div", {out.input(0), out.input(1)});
  return out.call(
      "Neg",
      {out.call("Div", {out.constant(Tensor::ofInts(numerator->dtype(), numerator->shape(), {-1})), out.input(1)})});
}

Spelled binary(Speller& out, const Node& node) {
  const Terms operands = out.inputs();
  switch (node.as<Binary>()->kind) {
    case Binary::Div: return divide(out, node);
    case Binary::FloorDiv:
    case Binary::SquaredDifference:
    case Binary::Atan2: return noSuchOp(node);
    case Binary::FloorMod: return isFloat(node.input()->dtype()) ? Spelled(noSuchOp(node)) : out.call("Mod", operands);
    case Binary::TruncMod: return out.call("Mod", operands, {{"fmod", 1}});
    case Binary::NotEqual: return out.call("Not", {callFor(out, DType::Bool, "Equal", operands)});
    case Binary::LessEqual: return out.call("LessOrEqual", operands);
    case Binary::GreaterEqual: return out.call("GreaterOrEqual", operands);
    case Binary::BitAnd: return out.call("BitwiseAnd", operands);
    case Binary::BitOr: return out.call("BitwiseOr", operands);
    case Binary::BitXor: return out.call("BitwiseXor", operands);
    case Binary::ShiftLeft: return out.call("BitShift", operands, {{"direction", "LEFT"}});
    case Binary::ShiftRight: return out.call("BitShift", operands, {{"direction", "RIGHT"}});
    case Binary::PRelu:
      if (node.output()->type() != node.input()->type())
        return Refusal{Limit::Broadcast, "only its slope may broadcast"};
      [[fallthrough]];
    default: return out.call(node.op().label(), operands);
  }
}

Spelled clip(Speller& out, const Node& node) {
  const Clamp range = node.as<Clip>()->range;
  const DType dtype = node.input()->dtype();
  if (range == Clamp::relu() && isFloat(dtype)) return out.call("Relu", {out.input()});
  // A bound that is left out means the largest finite number, which would clip an infinity.
  const auto bound = [&](double value, double sign) {
    return sign * value == (isFloat(dtype) ? highestOf(dtype) : Clamp::unbounded) ? nullptr : out.scalar(value, dtype);
  };
  return out.call("Clip", {out.input(), bound(range.min, -1), bound(range.max, 1)});
}

Spelled leakyRelu(Speller& out, const Node& node) {
  return out.call("LeakyRelu", {out.input()}, {{"alpha", node.as<LeakyRelu>()->slope}});
}

Spelled select(Speller& out, const Node& /*node*/) { return out.call("Where", out.inputs()); }

Spelled convert(Speller& out, const Node& node) { return cast(out, out.input(), node.output()->dtype()); }

// A tensor does not know that it is quantized, so gaining or losing a quantization takes no node.
Spelled reinterpret(Speller& out, const Node& node) {
  const DType to = node.output()->dtype();
  const DType from = node.input()->dtype();
  // The tables tell quantized terms from plain ones, so an op on the stored integers needs a term of its own.
  const auto isReadByOp = [](const Use& use) { return use.node != nullptr; };
  if (from == to && !node.output()->isQuantized() && std::ranges::any_of(node.output()->uses(), isReadByOp))
    return out.call("Identity", {out.input()});
  if (from == to || (isInteger(from) && isInteger(to))) return cast(out, out.input(), to);
  return out.call("BitCast", {out.input()}, {{"to", codeOf(to)}});
}

// Nothing if QuantizeLinear and DequantizeLinear can express the value's element.
Verdict checkLinear(const Value* value) {
  if (!value->isQuantized()) return std::nullopt;
  const Quantization& parameters = *value->element().quantization;
  if (value->dtype() == DType::Int32 && !allEqual(parameters.zeroPoints, 0))
    return Refusal{Limit::Attribute, "ONNX has no zero point for int32"};
  return std::nullopt;
}

// Only constants are packed: at run time, fewer bits are held in a whole byte.
Term* dequantizedInput(Speller& out, const Node& node) {
  Value* x = node.input();
  if (!x->isQuantized() || x->constant()) return dequantized(out, out.of(x), x->element());
  Quantization parameters = *x->element().quantization;
  parameters.bits = 0;
  return dequantized(out, out.of(x), {x->dtype(), std::move(parameters)});
}

Spelled dequantize(Speller& out, const Node& node) {
  if (const Verdict refusal = checkLinear(node.input())) return *refusal;
  if (const Constant* stored = node.input()->constant()) return restored(out, node.output(), *stored);
  return dequantizedInput(out, node);
}

bool differOnlyInSign(const Element& from, const Element& to) {
  Quantization shifted = *from.quantization;
  for (int64_t& zero : shifted.zeroPoints) zero += 128;
  return from.dtype == DType::Int8 && to == Element(DType::UInt8, std::move(shifted));
}

Spelled quantize(Speller& out, const Node& node) {
  const Element& to = node.output()->element();
  if (const Verdict refusal = checkLinear(node.input())) return *refusal;
  if (to.quantization->bits != 0) return Refusal{Limit::Attribute, "it saturates to fewer bits than its type has"};
  const Node* before = node.input()->producer();
  if (before && before->is<Quantize>() && differOnlyInSign(node.input()->element(), to))
    return quantized(out, dequantizedInput(out, *before), to);
  return quantized(out, dequantizedInput(out, node), to);
}

}  // namespace

std::vector<Spelling> elementwiseSpellings() {
  return {{&kindOf<Unary>, unary},
          {&kindOf<Binary>, binary},
          {&kindOf<Clip>, clip},
          {&kindOf<LeakyRelu>, leakyRelu},
          {&kindOf<Select>, select},
          {&kindOf<Cast>, convert},
          {&kindOf<Reinterpret>, reinterpret},
          {&kindOf<Dequantize>, dequantize},
          {&kindOf<Quantize>, quantize}};
}

}  // namespace ferry::onnx
