// Matrix products, normalisation and the LSTM.
#include "rewrite/analysis/layers.h"
#include "formats/kit/formulas.h"
#include "formats/mindspore/write/spelling.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/recurrent.h"

namespace ferry::mindspore {
namespace {

Spelled matMul(Speller& out, const Node& node) {
  const MatMul& op = *node.as<MatMul>();
  return out.call("MatMulFusion", {weights(out, node.input(0)), weights(out, node.input(1))},
                  {{"transpose_a", op.transposeA}, {"transpose_b", op.transposeB}});
}

Spelled dynamicDense(Speller& out, const Node& node) {
  const Element& element = node.input(1)->element();
  if (!isSymmetricByRows(element)) return cannotRun(Limit::Quantization, "on these integer weights under floats");
  Term* x = out.input();
  Term* largest = reduce(out, fb::Reduction::Max, out.call(x->type, "Abs", {x}), {x->rank() - 1}, true);
  const auto [rows, sizes] = scaledRows(out, x, largest, "Maximum", "DivFusion");
  Term* steps = out.call(x->type, "DynamicQuant", {rows});
  const Type& result = node.output()->type();
  Term* y = out.call(result, "MatMulFusion", {steps, weights(out, node.input(1))}, {{"transpose_b", true}});
  if (node.inputs().size() < 3) return withFusedActivation(out, node, "MulFusion", {y, sizes}, {});
  return withFusedActivation(out, node, "AddFusion", {out.call(result, "MulFusion", {y, sizes}), out.input(2)}, {});
}

Spelled dense(Speller& out, const Node& node) {
  if (isDynamicRange(node)) return dynamicDense(out, node);
  if (!node.input()->isQuantized()) return layer(out, node, "MatMulFusion", {{"transpose_b", true}});
  return layer(out, node, "FullConnection",
               {{"has_bias", node.inputs().size() > 2}, {"use_axis", true}, {"axis", node.input()->rank() - 1}});
}

Spelled softmax(Speller& out, const Node& node) {
  const Softmax& op = *node.as<Softmax>();
  if (op.log) return out.call("LogSoftmax", out.inputs(), {{"axis", op.axis}});
  return out.call("Softmax", out.inputs(), {{"axes", Ints{op.axis}}});
}

Spelled normalize(Speller& out, const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  const Value* x = node.input();
  const int64_t axis = x->rank() - 1;
  if (op.kind != Normalize::Standard || op.axes != Ints{axis} || !x->dim(-1).isStatic()) return missingOp();
  for (const Value* parameter : std::span(node.inputs()).subspan(1))
    if (padded(parameter->shape(), x->rank()) != padded({x->dim(-1)}, x->rank()))
      return cannotRun(Limit::ExtraOperand, "with a scale or bias of this shape");
  const auto parameter = [&](size_t slot, double neutral) {
    if (slot < node.inputs().size()) return out.input(slot);
    return out.constant(Constant::splat(Tensor::ofReals(DType::Float32, {}, {neutral}), {x->dim(-1).value()}));
  };
  return out.call("LayerNormFusion", {out.input(), parameter(1, 1), parameter(2, 0)},
                  {{"first_axis", axis}, {"epsilon", op.epsilon}, {"affine", true}, {"first_parameter_axis", axis}});
}

Spelled recurrent(Speller& out, const Node& node) {
  const Recurrent& op = *node.as<Recurrent>();
  const RecurrentOperands in = op.operandsOf(node.inputs());
  if (op.kind != Recurrent::Lstm || !op.isPlain(in)) return missingOp();
  if (op.direction == Recurrent::Direction::Reverse) return cannotRun(Limit::Axis, "backwards");
  if (!in.bias || !in.hidden || !in.cell) return cannotRun(Limit::MissingOperand, "without a bias or a state");
  const Attributes attributes{{"bidirectional", op.directionCount() == 2},
                              {"has_bias", true},
                              {"input_size", in.weights->dim(2).value()},
                              {"hidden_size", in.recurrentWeights->dim(2).value()},
                              {"layers", 1},
                              {"directions", op.directionCount()}};
  return out.addWhole("LSTM", out.of({in.x, in.weights, in.recurrentWeights, in.bias, in.hidden, in.cell}), attributes)
      .outputs;
}

}  // namespace

std::vector<Spelling> layerSpellings() {
  return {{&kindOf<MatMul>, matMul},
          {&kindOf<Dense>, dense},
          {&kindOf<Softmax>, softmax},
          {&kindOf<Normalize>, normalize},
          {&kindOf<Recurrent>, recurrent}};
}

}  // namespace ferry::mindspore
