// Ops on one element at a time.
#include "formats/mnn/functions.h"
#include "formats/mnn/write/spelling.h"

namespace ferry::mnn {
namespace {

Spelled unary(Speller& out, const Node& node) {
  const Unary::Kind kind = node.as<Unary>()->kind;
  if (kind == Unary::Not) return withNumber(out, "EQUAL", out.input(), 0);
  const std::optional<fb::UnaryFunction> function = functionOf(kind);
  if (!function) return missingOp();
  return out.call(fb::EnumNameUnaryFunction(*function), out.inputs());
}

Spelled clip(Speller& out, const Node& node) {
  const Clamp& range = node.as<Clip>()->range;
  if (range.min > range.max || (isInteger(node.input()->dtype()) && !node.input()->isQuantized())) return missingOp();
  return clipped(out, out.input(), range);
}

Spelled leakyRelu(Speller& out, const Node& node) {
  return out.call("ReLU", out.inputs(), {{"slope", node.as<LeakyRelu>()->slope}});
}

// The kernel takes an image, with a constant slope for each channel.
Spelled parametricRelu(Speller& out, const Node& node) {
  const Value* x = node.input();
  const Constant* slopes = node.input(1)->constant();
  if (x->rank() != 4 || !slopes || x->type() != node.output()->type() || !node.as<Binary>()->activation.isNone())
    return missingOp();
  if (padded(node.input(1)->shape(), 4) != Shape{1, x->dim(1), 1, 1}) return missingOp();
  return out.call("PReLU", {out.input(), embedded(out, slopes->converted(DType::Float32))});
}

// LESS reverses the order of negative floats, and EQUAL is wrong about -0 and NaN.
Spelled combination(Speller& out, const Node& node) {
  const Binary& op = *node.as<Binary>();
  if (op.kind == Binary::PRelu) return parametricRelu(out, node);
  const bool onFloats = isFloat(node.input()->dtype());
  const std::optional<fb::BinaryFunction> function = functionOf(op.kind, onFloats);
  if (!function || (op.kind == Binary::Less && onFloats)) return missingOp();
  if (op.kind == Binary::Equal && onFloats)
    return withNumber(out, "EQUAL", out.call(node.output()->type(), "NOTEQUAL", out.inputs()), 0);
  if (!op.activation.isNone() && (op.activation != Clamp::relu() || !op.isArithmetic() || !onFloats))
    return cannotRun(Limit::Activation, "with this activation");
  return out.call(fb::EnumNameBinaryFunction(*function), out.inputs(), {{"activation", !op.activation.isNone()}});
}

Spelled select(Speller& out, const Node& /*node*/) { return out.call("Select", out.inputs()); }

}  // namespace

std::vector<Spelling> elementwiseSpellings() {
  return {{&kindOf<Unary>, unary},
          {&kindOf<Clip>, clip},
          {&kindOf<LeakyRelu>, leakyRelu},
          {&kindOf<Binary>, combination},
          {&kindOf<Select>, select}};
}

}  // namespace ferry::mnn
