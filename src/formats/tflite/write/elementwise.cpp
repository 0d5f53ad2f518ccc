// Spellings of the ops that work element by element.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/tflite/op_codes.h"
#include "formats/tflite/write/runtime.h"
#include "formats/tflite/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::tflite {
namespace {

using enum Code;

Choice chooseUnary(const Node& node) {
  const Unary::Kind kind = node.as<Unary>()->kind;
  if (kind == Unary::Gelu || kind == Unary::GeluTanh) return GELU;
  return codeAmong(unaryCodes, kind, node);
}

void emitUnary(SubgraphWriter& out, Code code, const Node& node) {
  const bool approximates = node.as<Unary>()->kind == Unary::GeluTanh;
  out.add(code, {node.input()},
          code == GELU ? Options(schema::CreateGeluOptions(out.builder, approximates)) : Options());
}

Choice chooseClip(const Node& node) { return codeAmong(clipCodes, node.as<Clip>()->range, node); }

void emitLeakyRelu(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input()},
          schema::CreateLeakyReluOptions(out.builder, static_cast<float>(node.as<LeakyRelu>()->slope)));
}

Choice chooseBinary(const Node& node) {
  const Binary& op = *node.as<Binary>();
  const Choice code = op.kind == Binary::Xor ? NOT_EQUAL : codeAmong(binaryCodes, op.kind, node);
  if (!code) return code;
  if (op.kind <= Binary::Div) return withFusedActivation(*code, node);
  if (!op.activation.isNone()) return lacks(Limit::Activation, "fused activation for it");
  if (code == PRELU && node.input()->shape() != node.output()->shape())
    return lacks(Limit::Op, "PRELU that grows its input");
  if (code == ATAN2 && node.input(0)->shape() != node.input(1)->shape())
    return lacks(Limit::Broadcast, "ATAN2 that broadcasts");
  return code;
}

Options binaryOptions(StreamedBuilder& builder, Code code, const Node& node) {
  // The kernel for scales that are powers of two aborts on most others.
  const bool isInt16 = node.output()->dtype() == DType::Int16;
  switch (code) {
    case ADD: return {schema::CreateAddOptions(builder, fusedActivationOf(node), !isInt16), isInt16 ? 3 : 1};
    case SUB: return {schema::CreateSubOptions(builder, fusedActivationOf(node), !isInt16), isInt16 ? 5 : 1};
    case MUL: return schema::CreateMulOptions(builder, fusedActivationOf(node));
    case DIV: return schema::CreateDivOptions(builder, fusedActivationOf(node));
    default: return {};
  }
}

void emitBinary(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, operandsOf(node.inputs()), binaryOptions(out.builder, code, node));
}

Choice chooseCast(const Node& node) {
  const DType to = node.output()->dtype();
  if (liteRt.kernelFor(CAST)->types & types::plain(to)) return CAST;
  return lacks(Limit::ElementType, text("CAST to ", to));
}

Choice chooseQuantize(const Node& node) {
  const Element& from = node.input()->element();
  const Element& to = node.output()->element();
  // The results that the kernel has for each input.
  TypeSet results = types::quantizedTypes;

  if (from.dtype == DType::Int16) results = types::q8 | types::q16 | types::quantized(DType::Int32);
  if (from.dtype == DType::Int32) results = types::q8 | types::q16;
  const bool isPerAxis = to.isPerAxis() || from.isPerAxis();
  const bool shiftsInt16 = from.dtype == DType::Int16 && to.dtype == DType::Int16 &&
                           (from.quantization->zeroPoints[0] != 0 || to.quantization->zeroPoints[0] != 0);
  if (!(results & typeSetOf(to)) || to.quantization->bits != 0 || (isPerAxis && from.isQuantized()) || shiftsInt16)
    return lacks(Limit::Quantization, text("QUANTIZE from ", from.dtype, " to such ", to.dtype));
  return QUANTIZE;
}

Choice chooseDequantize(const Node& node) {
  const Element& from = node.input()->element();
  if (from.dtype != DType::Int16 || (!from.isPerAxis() && from.quantization->zeroPoints[0] == 0)) return DEQUANTIZE;
  return lacks(Limit::Quantization, "DEQUANTIZE for int16 with a zero point or several scales");
}

// RESHAPE copies bytes whatever their scales, and is in every runtime.
Choice chooseReinterpret(const Node& node) {
  return node.input()->dtype() == node.output()->dtype() ? RESHAPE : BITCAST;
}

void emitReinterpret(SubgraphWriter& out, Code code, const Node& node) {
  if (code == RESHAPE) return emitReshape(out, code, node);
  emitPlain(out, code, node);
}

constexpr auto spellings = std::to_array<Spelling>({
    {&kindOf<Binary>, chooseBinary, emitBinary},
    {&kindOf<Unary>, chooseUnary, emitUnary},
    {&kindOf<Clip>, chooseClip, emitPlain},
    {&kindOf<LeakyRelu>, always<LEAKY_RELU>, emitLeakyRelu},
    {&kindOf<Select>, always<SELECT_V2>, emitPlain},
    {&kindOf<Cast>, chooseCast, emitPlain},
    {&kindOf<Quantize>, chooseQuantize, emitPlain},
    {&kindOf<Dequantize>, chooseDequantize, emitPlain},
    {&kindOf<Reinterpret>, chooseReinterpret, emitReinterpret},
});

}  // namespace

std::span<const Spelling> elementwiseSpellings() { return spellings; }

}  // namespace ferry::tflite
