// Spellings of the ops that work element by element.
#include "formats/tflite/op_codes.h"
#include "formats/tflite/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::tflite {
namespace {

Spelled unary(Speller& out, const Node& node) {
  const Unary::Kind kind = node.as<Unary>()->kind;
  if (kind == Unary::Gelu || kind == Unary::GeluTanh)
    return out.call("GELU", out.inputs(), {{"approximate", kind == Unary::GeluTanh}});
  if (const char* op = operatorAmong(unaryCodes, kind)) return out.call(op, out.inputs());
  return lacks(Limit::Op, node.op().label());
}

Spelled clip(Speller& out, const Node& node) {
  if (const char* op = operatorAmong(clipCodes, node.as<Clip>()->range)) return out.call(op, out.inputs());
  return lacks(Limit::Op, "clip to these bounds");
}

Spelled leakyRelu(Speller& out, const Node& node) {
  return out.call("LEAKY_RELU", out.inputs(), {{"alpha", node.as<LeakyRelu>()->slope}});
}

Spelled binary(Speller& out, const Node& node) {
  const Binary& attributes = *node.as<Binary>();
  const char* op = attributes.kind == Binary::Xor ? "NOT_EQUAL" : operatorAmong(binaryCodes, attributes.kind);
  if (!op) return lacks(Limit::Op, node.op().label());
  // The int16 kernel for scales that are powers of two aborts on most others.
  if (node.output()->dtype() == DType::Int16 && attributes.isAnyOf({Binary::Add, Binary::Sub}))
    return withFusedActivation(out, node, op, out.inputs(), {{"pot_scale_int16", false}});
  if (attributes.isArithmetic()) return withFusedActivation(out, node, op, out.inputs(), {});
  if (!attributes.activation.isNone()) return lacks(Limit::Activation, "fused activation for it");
  return out.call(op, out.inputs());
}

Spelled select(Speller& out, const Node& /*node*/) { return out.call("SELECT_V2", out.inputs()); }

Spelled cast(Speller& out, const Node& /*node*/) { return out.call("CAST", out.inputs()); }

Spelled quantize(Speller& out, const Node& /*node*/) { return out.call("QUANTIZE", out.inputs()); }

Spelled dequantize(Speller& out, const Node& node) { return out.call("DEQUANTIZE", {weights(out, node.input())}); }

// RESHAPE copies bytes whatever their scales, and is in every runtime.
Spelled reinterpret(Speller& out, const Node& node) {
  if (node.input()->dtype() != node.output()->dtype()) return out.call("BITCAST", out.inputs());
  return out.call("RESHAPE", {out.input(), out.newShape(node.input()->shape())});
}

}  // namespace

std::vector<Spelling> elementwiseSpellings() {
  return {{&kindOf<Binary>, binary},       {&kindOf<Unary>, unary},           {&kindOf<Clip>, clip},
          {&kindOf<LeakyRelu>, leakyRelu}, {&kindOf<Select>, select},         {&kindOf<Cast>, cast},
          {&kindOf<Quantize>, quantize},   {&kindOf<Dequantize>, dequantize}, {&kindOf<Reinterpret>, reinterpret}};
}

}  // namespace ferry::tflite
