// Ops on one element at a time.
#include <array>

#include "formats/mindspore/write/spelling.h"
#include "ops/binary.h"
#include "ops/unary.h"

namespace ferry::mindspore {
namespace {

using fb::Function;

constexpr auto functions = std::to_array<std::pair<Unary::Kind, Function>>({
    {Unary::Tanh, Function::Tanh},
    {Unary::Sigmoid, Function::Sigmoid},
    {Unary::HardSigmoid, Function::HardSigmoid},
    {Unary::Swish, Function::Swish},
    {Unary::HardSwish, Function::HardSwish},
    {Unary::Elu, Function::Elu},
    {Unary::Gelu, Function::Gelu},
    {Unary::GeluTanh, Function::Gelu},
});

Spelled unary(Speller& out, const Node& node) {
  const Unary::Kind kind = node.as<Unary>()->kind;
  for (const auto& [member, function] : functions)
    if (member == kind)
      return out.call("Activation", out.inputs(),
                      {{"function", function}, {"alpha", 1.0}, {"approximate", kind == Unary::GeluTanh}});
  if (kind == Unary::Exp) return out.call("ExpFusion", out.inputs());
  return out.call(kind == Unary::Not ? "LogicalNot" : node.op().label(), out.inputs());
}

Spelled clip(Speller& out, const Node& node) {
  const Clamp& range = node.as<Clip>()->range;
  if (static_cast<float>(range.min) >= static_cast<float>(range.max)) return missingOp();
  return clipped(out, out.input(), range);
}

Spelled leakyRelu(Speller& out, const Node& node) {
  return out.call("Activation", out.inputs(),
                  {{"function", Function::LeakyRelu}, {"alpha", node.as<LeakyRelu>()->slope}});
}

std::string_view primitiveOf(const Binary& op) {
  switch (op.kind) {
    case Binary::Add: return "AddFusion";
    case Binary::Sub: return "SubFusion";
    case Binary::Mul: return "MulFusion";
    case Binary::Div: return "DivFusion";
    case Binary::TruncMod: return "Mod";
    case Binary::Pow: return "PowFusion";
    case Binary::Min: return "Minimum";
    case Binary::Max: return "Maximum";
    case Binary::PRelu: return "PReLUFusion";
    case Binary::And: return "LogicalAnd";
    case Binary::Or: return "LogicalOr";
    default: return op.label();
  }
}

Spelled binary(Speller& out, const Node& node) {
  const Binary& op = *node.as<Binary>();
  if (!op.activation.isNone() && !op.isArithmetic()) return cannotRun(Limit::Activation, "with an activation");
  return withFusedActivation(out, node, primitiveOf(op), out.inputs(), {});
}

Spelled select(Speller& out, const Node& /*node*/) { return out.call("Where", out.inputs()); }

}  // namespace

std::vector<Spelling> elementwiseSpellings() {
  return {{&kindOf<Unary>, unary},
          {&kindOf<Clip>, clip},
          {&kindOf<LeakyRelu>, leakyRelu},
          {&kindOf<Binary>, binary},
          {&kindOf<Select>, select}};
}

}  // namespace ferry::mindspore
