// Matrix products, normalisation and recurrent layers.
#include "formats/mnn/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/recurrent.h"

namespace ferry::mnn {
namespace {

Spelled matMul(Speller& out, const Node& node) {
  const MatMul& op = *node.as<MatMul>();
  return out.call("MatMul", out.inputs(), {{"transpose_a", op.transposeA}, {"transpose_b", op.transposeB}});
}

// As a 1x1 convolution of [rows, inputs, 1, 1], which is faster than MatMul and can have compressed weights.
Spelled dense(Speller& out, const Node& node) {
  const Constant* weights = weightsOf(node.input(1));
  if (!weights || weights->count() == 0) return missingOp();
  const Value* x = node.input();
  const int64_t outputs = weights->shape()[0];
  const int64_t inputs = weights->shape()[1];
  const Dim rows = elementCount(part(x->shape(), 0, x->rank() - 1));
  const Spelled product = convolution(out, node, "Convolution", reshape(out, out.input(), {rows, inputs, 1, 1}),
                                      *weights, node.output()->type().withShape({rows, outputs, 1, 1}),
                                      {{"in_channels", inputs}, {"out_channels", outputs}});
  return product.refusal ? product : reshape(out, product.results[0], node.output()->shape());
}

Spelled softmax(Speller& out, const Node& node) {
  const Softmax& op = *node.as<Softmax>();
  if (op.log) return missingOp();
  return out.call("Softmax", out.inputs(), {{"axis", op.axis}});
}

// The kernel ignores a scale that comes without a bias.
Spelled normalize(Speller& out, const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  const Value* x = node.input();
  if (op.kind == Normalize::L2 || op.axes.empty()) return missingOp();
  const int64_t first = x->rank() - std::ssize(op.axes);
  if (op.axes[0] != first) return cannotRun(Limit::Axis, "along other axes than the last");
  const Shape row = part(x->shape(), first, x->rank());
  Terms inputs{out.input()};
  for (const Value* parameter : std::span(node.inputs()).subspan(1)) {
    if (!weightsOf(parameter) || padded(parameter->shape(), x->rank()) != padded(row, x->rank()))
      return cannotRun(Limit::ExtraOperand, "with this scale or bias");
    inputs.push_back(embedded(out, weightsOf(parameter)->converted(DType::Float32)));
  }
  if (inputs.size() == 2)
    inputs.push_back(embedded(out, Constant::splat(Tensor::zeros(DType::Float32, {}), fixedSizes(row))));
  return out.call(
      "LayerNorm", inputs,
      {{"axes", sequence(first - x->rank(), 0)}, {"epsilon", op.epsilon}, {"rms", op.kind == Normalize::Rms}});
}

// Also an RNN. The kernel takes the sum of the two biases, which the runtime works out once, as it loads.
Spelled lstm(Speller& out, const Recurrent& op, const RecurrentOperands& in) {
  const int64_t size = in.recurrentWeights->dim(2).value();
  const int64_t width = op.gateCount() * size;
  Term* bias =
      binary(out, "ADD", narrow(out, out.of(in.bias), 1, 0, width), narrow(out, out.of(in.bias), 1, width, width));
  Terms inputs{out.of(in.x), out.of(in.weights), out.of(in.recurrentWeights), bias, out.of(in.hidden)};
  if (in.cell) inputs.push_back(out.of(in.cell));
  return out.addWhole(op.label(), inputs, {{"size", size}}).outputs;
}

// The kernel takes five arrays for each direction, which the runtime cuts from ours once, as it loads.
Spelled gru(Speller& out, const Node& node, const RecurrentOperands& in) {
  const Recurrent& op = *node.as<Recurrent>();
  const int64_t size = in.recurrentWeights->dim(2).value();
  const Dim width = in.weights->dim(2) + size;
  const auto floats = [](const Shape& shape) { return Type(DType::Float32, shape); };
  Term* joint = out.call(floats({op.directionCount(), 3 * size, width}), "Concat",
                         out.of({in.weights, in.recurrentWeights}), {{"axis", 2}});
  Terms inputs{out.of(in.x)};
  for (const int64_t direction : sequence(0, op.directionCount())) {
    Term* rows = reshape(out, narrow(out, joint, 0, direction, 1), {3 * size, width});
    Term* columns = out.call(floats({width, 3 * size}), "Transpose", {rows, out.ints({1, 0})});
    Term* bias = narrow(out, out.of(in.bias), 0, direction, 1);
    inputs.insert(inputs.end(), {narrow(out, columns, 1, 0, 2 * size), narrow(out, bias, 1, 0, 2 * size),
                                 narrow(out, columns, 1, 2 * size, size), narrow(out, bias, 1, 2 * size, size),
                                 narrow(out, bias, 1, 3 * size, 3 * size)});
  }
  inputs.push_back(out.of(in.hidden));
  Term* all = out.call(node.output()->type(), "RNNSequenceGRU", inputs,
                       {{"size", size},
                        {"bidirectional", op.directionCount() == 2},
                        {"linear_before_reset", op.linearBeforeReset},
                        {"keeps_all", true}});
  // The kernel's own last state is wrong for the way back.
  Term* last = narrow(out, narrow(out, all, 0, -1, 1), 1, 0, 1);
  if (op.directionCount() == 2)
    last = out.call(last->type.withShape(joined({1}, node.output(1)->shape())), "Concat",
                    {last, narrow(out, narrow(out, all, 0, 0, 1), 1, 1, 1)}, {{"axis", 1}});
  return Terms{all, reshape(out, last, node.output(1)->shape())};
}

Spelled recurrent(Speller& out, const Node& node) {
  const Recurrent& op = *node.as<Recurrent>();
  const RecurrentOperands in = op.operandsOf(node.inputs());
  if (!op.isPlain(in)) return missingOp();
  if (op.direction == Recurrent::Direction::Reverse) return cannotRun(Limit::Axis, "backwards");
  if (!in.bias || !in.hidden || (op.kind == Recurrent::Lstm && !in.cell))
    return cannotRun(Limit::MissingOperand, "without a bias or a state");
  return op.kind == Recurrent::Gru ? gru(out, node, in) : lstm(out, op, in);
}

}  // namespace

std::vector<Spelling> layerSpellings() {
  return {{&kindOf<MatMul>, matMul},
          {&kindOf<Dense>, dense},
          {&kindOf<Softmax>, softmax},
          {&kindOf<Normalize>, normalize},
          {&kindOf<Recurrent>, recurrent}};
}

}  // namespace ferry::mnn
