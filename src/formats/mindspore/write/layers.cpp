// Matrix products, normalisation and the LSTM.
#include <algorithm>

#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/recurrent.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

TensorIndices emitMatMul(Emitter& e, const Node& node) {
  const MatMul& op = *node.as<MatMul>();
  return {e.add({Kind::MatMulFusion, fb::CreateMatMul(e.out(), op.transposeA, op.transposeB)},
                {e.weights(node, 0), e.weights(node, 1)})};
}

Verdict judgeDense(const Node& node) {
  if (Verdict verdict = checkRank(node, 2, node.input()->isQuantized() ? 4 : highestRank)) return verdict;
  return checkWeightsAndBias(node);
}

TensorIndices emitDense(Emitter& e, const Node& node) {
  const fb::Function activation = functionOf(node.as<Dense>()->activation);
  const TensorIndices inputs = weightedInputs(e, node);
  if (!node.input()->isQuantized())
    return {e.add({Kind::MatMulFusion, fb::CreateMatMul(e.out(), false, /*transpose_b=*/true, activation)}, inputs)};
  const auto attributes = fb::CreateFullConnection(e.out(), /*has_bias=*/inputs.size() > 2, /*use_axis=*/true,
                                                   node.input()->rank() - 1, activation);
  return {e.add({Kind::FullConnection, attributes}, inputs)};
}

Verdict judgeSoftmax(const Node& node) {
  const Softmax& op = *node.as<Softmax>();
  const bool hasInt8 = !op.log && node.input()->rank() <= 4 && op.axis == node.input()->rank() - 1 &&
                       node.output()->element() == Element(DType::Int8, {{1.0 / 256}, {-128}});
  return checkElements(node, hasInt8 ? floats | quantized : floats);
}

TensorIndices emitSoftmax(Emitter& e, const Node& node) {
  const Softmax& op = *node.as<Softmax>();
  const TensorIndex x = e.tensor(node.input());
  if (op.log) return {e.add({Kind::LogSoftmax, fb::CreateAxis(e.out(), op.axis)}, {x})};
  return {e.add({Kind::Softmax, fb::CreateAxes(e.out(), e.list({op.axis}))}, {x})};
}

Verdict judgeNormalize(const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  const Value* x = node.input();
  if (op.kind != Normalize::Standard || op.axes != Ints{x->rank() - 1} || !x->dim(-1).isStatic()) return missingOp();
  for (const Value* parameter : std::span(node.inputs()).subspan(1))
    if (padded(parameter->shape(), x->rank()) != padded({x->dim(-1)}, x->rank()))
      return refusal(Limit::ExtraOperand, "with a scale or bias of this shape");
  return {};
}

// The kernel takes the variance as a difference of squares, which is noise unless the mean is near zero.
TensorIndices emitNormalize(Emitter& e, const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  const int64_t axis = op.axes[0];
  TensorIndices inputs = e.tensors(node.inputs());
  const auto averaging = fb::CreateReduce(e.out(), /*keep_dims=*/true, fb::Reduction::Mean, false, /*coefficient=*/1);
  inputs[0] =
      e.add(Kind::SubFusion, {inputs[0], e.add({Kind::ReduceFusion, averaging}, {inputs[0], e.sizeTensor({axis})})});
  while (inputs.size() < 3)
    inputs.push_back(e.constant(
        Tensor::ofReals(DType::Float32, {node.input()->dim(axis).value()}, {inputs.size() == 1 ? 1.0 : 0.0})));
  const auto attributes = fb::CreateLayerNorm(e.out(), axis, static_cast<float>(op.epsilon), /*affine=*/true, axis);
  return {e.add({Kind::LayerNormFusion, attributes}, inputs)};
}

Verdict judgeRecurrent(const Node& node) {
  const Recurrent& op = *node.as<Recurrent>();
  const RecurrentOperands operands = op.operandsOf(node.inputs());
  const bool isPlain = op.functions.empty() && op.clip == Clamp::unbounded && !op.couplesGates && !operands.lengths &&
                       !operands.peepholes;
  if (op.kind != Recurrent::Lstm || !isPlain) return missingOp();
  // With one sequence, the kernel overruns its buffers unless they fill whole vector registers.
  if (operands.x->dim(1).lowerBound() < 2 && floorMod(operands.recurrentWeights->dim(2), 8) != 0)
    return refusal(Limit::Op, "on one sequence with this state size");
  if (op.direction == Recurrent::Direction::Reverse) return refusal(Limit::Axis, "backwards");
  if (!operands.bias || !operands.hidden || !operands.cell)
    return refusal(Limit::MissingOperand, "without a bias or a state");
  if (!operands.weights->constant() || !operands.recurrentWeights->constant() || !operands.bias->constant())
    return refusal(Limit::NotConstant, "with weights that are computed");
  return {};
}

TensorIndices emitRecurrent(Emitter& e, const Node& node) {
  const Recurrent& op = *node.as<Recurrent>();
  const RecurrentOperands operands = op.operandsOf(node.inputs());
  const TensorIndices inputs = e.tensors(
      {operands.x, operands.weights, operands.recurrentWeights, operands.bias, operands.hidden, operands.cell});
  const auto attributes =
      fb::CreateLstm(e.out(), op.directionCount() == 2, /*has_bias=*/true, operands.weights->dim(2).value(),
                     operands.recurrentWeights->dim(2).value(), /*layers=*/1, op.directionCount());
  return e.addAll({Kind::LSTM, attributes}, inputs, typesOf(node.outputs()));
}

}  // namespace

std::vector<Spelling> layerSpellings() {
  return {{&kindOf<MatMul>, floats, highestRank, nullptr, emitMatMul},
          {&kindOf<Dense>, floats | quantized, highestRank, judgeDense, emitDense},
          {&kindOf<Softmax>, unchecked, 5, judgeSoftmax, emitSoftmax},
          {&kindOf<Normalize>, floats, highestRank, judgeNormalize, emitNormalize},
          {&kindOf<Recurrent>, floats, 4, judgeRecurrent, emitRecurrent}};
}

}  // namespace ferry::mindspore
