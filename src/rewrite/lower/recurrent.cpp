// Lowerings of recurrent layers, for targets that have a narrower form of them and for those that have loops.
#include "ops/recurrent.h"

#include "ops/formulas/expr.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// Straight-line code runs faster, and on accelerators; past this many steps its size outweighs that.
constexpr int64_t mostUnrolledSteps = 32;

Values addZeroOperands(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Recurrent& op = *node.as<Recurrent>();
  RecurrentOperands operands = op.operandsOf(node.inputs());
  const Type& state = node.output(1)->type();
  const auto fill = [&](Value*& operand, const Shape& shape) {
    if (!operand) operand = filled(b, shape, 0, state.element);
  };
  fill(operands.bias, {op.directionCount(), operands.weights->dim(1) * 2});
  fill(operands.hidden, state.shape());
  if (op.kind == Recurrent::Lstm) fill(operands.cell, state.shape());
  return op.addTo(b, operands);
}

Values reverseSteps(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Recurrent op = *node.as<Recurrent>();
  RecurrentOperands operands = op.operandsOf(node.inputs());
  if (op.direction != Recurrent::Direction::Reverse || operands.lengths) return {};
  op.direction = Recurrent::Direction::Forward;
  operands.x = Expr(b, operands.x).reverse({0});
  Values results = op.addTo(b, operands);
  results[0] = Expr(b, results[0]).reverse({0});
  return results;
}

// If the target has no loops, the op's decomposition unrolls much further.
Values loopOverSteps(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  return node.as<Recurrent>()->stepByStep(b, node.inputs(), mostUnrolledSteps);
}

}  // namespace

std::vector<Lowering> recurrentLowerings() {
  const OpKind* op = &kindOf<Recurrent>;
  return {
      {"add-zero-operands", op, Limit::MissingOperand, addZeroOperands},
      {"reverse-steps", op, Limit::Axis, reverseSteps},
      {"loop-over-steps", op, Limit::Any, loopOverSteps},
  };
}

}  // namespace ferry
