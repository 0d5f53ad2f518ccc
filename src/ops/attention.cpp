#include "ops/attention.h"

#include "ops/checks/layers.h"
#include "ops/formulas/attention.h"

namespace ferry {

Type Attention::infer(Operands operands) const {
  checkFloats(operands, 3, 3);
  for (const Type& operand : operands) checkRank("input", operand, 3);
  return operands[0].withShape({operands[0].dim(0), operands[0].dim(1), operands[2].dim(2)});
}

Value* Attention::decompose(Builder& b, const Values& inputs) const {
  const auto split = [&](size_t index) { return splitHeads({b, inputs[index]}, heads); };
  const Expr queries = split(0);
  const Expr keys = split(1);
  return mergeHeads({b, attend(queries, keys, split(2), {.scale = 1}).output});
}

std::vector<Op> attentionOps() { return {Attention()}; }

}  // namespace ferry
