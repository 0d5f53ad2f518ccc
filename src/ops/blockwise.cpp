#include "ops/blockwise.h"

#include "ops/formulas/expr.h"
#include "ops/linear.h"

namespace ferry {

Type BlockDense::infer(Operands operands) const {
  Types real{operands[0], operands[1].withElement(operands[0].element)};
  if (operands.size() > 3) real.push_back(operands[3]);
  return Dense().infer(real);
}

Value* BlockDense::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Expr scales = Expr(b, inputs[2]).cast(x->dtype()).reshape({-1, 1});
  const Expr blocks = Expr(b, inputs[1]).cast(x->dtype()).reshape({scales->dim(0), -1});
  Values operands{(blocks * scales).reshape(inputs[1]->shape())};
  if (inputs.size() > 3) operands.push_back(inputs[3]);
  return x.apply(Dense(), operands);
}

std::vector<Op> blockwiseOps() { return {BlockDense()}; }

}  // namespace ferry
