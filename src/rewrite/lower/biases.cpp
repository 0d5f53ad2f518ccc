// The optional operands of layers and norms: added where a target needs them, applied apart where it has no place.
#include "ir/core_ops.h"
#include "ops/convolution.h"
#include "ops/formulas/expr.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "rewrite/analysis/layers.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

Element biasElement(const Value* x, const Value* weights) {
  if (!x->isQuantized()) return x->dtype();
  return weights->isQuantized() ? biasElementFor(x->element(), weights->element()) : DType::Float32;
}

Values addZeroBias(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (node.inputs().size() > 2) return {};
  Value* weights = node.input(1);
  const Element element = biasElement(node.input(), weights);
  const Constant zeros = Constant::splat(Tensor::zeros(element.dtype, {}), {weights->dim(0).value()});
  return {b.add(node.op(), {node.input(), weights, b.constant(zeros.relabelled(element))})};
}

Values addBiasApart(Builder& b, const Node& node, const Refusal& refusal) {
  if (node.inputs().size() < 3 || (refusal.limit == Limit::NotConstant && weightsOf(node.input(2)))) return {};
  const Expr y = Expr(b, node.input()).apply(withActivation(node.op(), {}), {node.input(1)});
  const bool isFirst = layoutOf(node.op()) == Layout::ChannelsFirst;
  const Expr bias(b, node.input(2));
  return {(y + (isFirst ? bias.alongAxis(1, y->rank()) : bias)).clip(activationOf(node.op()).value_or(Clamp()))};
}

Values addNeutralAffine(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Value* x = node.input();
  const Ints& axes = node.as<Normalize>()->axes;
  Values operands = node.inputs();
  if (operands.size() > 2 || axes.empty()) return {};
  Shape shape(x->rank() - axes[0], 1);
  for (const int64_t axis : axes) shape[axis - axes[0]] = x->dim(axis);
  operands.push_back(operands.size() == 1 ? filled(b, shape, 1, x->dtype())
                                          : filled(b, operands[1]->shape(), 0, x->dtype()));
  return {b.add(node.op(), operands)};
}

// The bias goes first, and the scale only if that is not enough.
Values applyAffineApart(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Values operands = node.inputs();
  if (operands.size() < 2) return {};
  operands.pop_back();
  const Expr y(b, b.add(node.op(), operands));
  return {y.binary(operands.size() == 1 ? Binary::Mul : Binary::Add, node.inputs().back())};
}

Values normalizePlainly(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (node.inputs().size() < 2) return {};
  const Expr y = Expr(b, node.input()).apply(node.op()).binary(Binary::Mul, node.input(1));
  return {node.inputs().size() > 2 ? y.binary(Binary::Add, node.input(2)) : y};
}

}  // namespace

std::vector<Lowering> biasesLowerings() {
  std::vector<Lowering> rules;
  for (const OpKind* layer : {&kindOf<Conv>, &kindOf<ConvTranspose>, &kindOf<Dense>}) {
    rules.push_back({"add-zero-bias", layer, Limit::MissingOperand, addZeroBias, true});
    for (const Limit limit : {Limit::ExtraOperand, Limit::NotConstant})
      rules.push_back({"add-bias-apart", layer, limit, addBiasApart});
  }
  const OpKind* norm = &kindOf<Normalize>;
  rules.push_back({"add-neutral-affine", norm, Limit::MissingOperand, addNeutralAffine});
  rules.push_back({"apply-affine-apart", norm, Limit::ExtraOperand, applyAffineApart});
  for (const Limit limit : {Limit::Broadcast, Limit::NotConstant})
    rules.push_back({"normalize-plainly", norm, limit, normalizePlainly});
  return rules;
}

}  // namespace ferry
