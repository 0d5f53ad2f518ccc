#include "ops/attention.h"

#include "base/error.h"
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

void GroupedAttention::fields(Fields& field) {
  field("scale", scale);
  field("softcap", softcap);
  field("transposesValues", transposesValues);
}

Type GroupedAttention::infer(Operands operands) const {
  checkFloats(operands, 3, 4);
  const Type& queries = operands[0];
  const Type& keys = operands[1];
  const Type& values = operands[2];
  checkRank("queries", queries, 4);
  checkRank("keys", keys, 4);
  checkRank("values", values, 4);
  checkSharedHeads(queries.dim(1), keys.dim(1));
  checkSharedHeads(queries.dim(1), values.dim(1));
  unify(queries.dim(3), keys.dim(3));
  Shape scores{broadcast(queries.dim(0), keys.dim(0)), queries.dim(1), queries.dim(2), keys.dim(2)};
  if (operands.size() > 3) scores = broadcastShapes(scores, operands[3].shape());
  if (scores.size() != 4) invalid("its mask has ", scores.size(), " axes");
  unify(scores[3], values.dim(transposesValues ? 3 : 2));
  return queries.withShape(
      {broadcast(scores[0], values.dim(0)), scores[1], scores[2], values.dim(transposesValues ? 2 : 3)});
}

Value* GroupedAttention::decompose(Builder& b, const Values& inputs) const {
  const AttentionOptions options{.scale = scale,
                                 .softcap = softcap,
                                 .masks = {inputs.begin() + 3, inputs.end()},
                                 .transposesValues = transposesValues};
  return attend({b, inputs[0]}, {b, inputs[1]}, {b, inputs[2]}, options).output;
}

Type Rotary::infer(Operands operands) const {
  checkFloats(operands, 3, 3);
  const Type& x = operands[0];
  const Shape tables = broadcastShapes(operands[1].shape(), operands[2].shape());
  if (tables.empty() || std::ssize(tables) > x.rank()) invalid("its tables ", tables, " do not fit ", x);
  if ((x.dim(-1) - tables.back() * 2).upperBound() < 0)
    invalid("it rotates ", tables.back(), " pairs among ", x.dim(-1), " features");
  return x.withShape(broadcastShapes(x.shape(), joined(part(tables, 0, std::ssize(tables) - 1), {1})));
}

Value* Rotary::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Expr cos(b, inputs[1]);
  const Expr sin(b, inputs[2]);
  const int64_t last = x->rank() - 1;
  const Dim pairs = cos->dim(-1);
  const Dim rest = x->dim(last) - pairs * 2;
  const auto member = [&](int64_t index) {
    return interleaved ? x.slice({{last, index, pairs * 2, 2}}) : x.narrow(last, pairs * index, pairs);
  };
  const Expr first = member(0);
  const Expr second = member(1);
  Values parts{first * cos - second * sin, first * sin + second * cos};
  if (interleaved) {
    const Shape shape = joined(part(parts[0]->shape(), 0, last), {pairs * 2});
    for (Value*& half : parts) half = Expr(b, half).apply(Reshape{{elementCount(half->shape()), 1}});
    parts = {concat(b, parts, 1).apply(Reshape{shape})};
  }
  if (rest != 0) parts.push_back(x.narrow(last, pairs * 2, rest));
  return concat(b, parts, last);
}

std::vector<Op> attentionOps() { return {Attention(), GroupedAttention(), Rotary()}; }

}  // namespace ferry
