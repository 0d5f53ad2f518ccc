// LSTM, GRU and RNN. Their layers take one sequence, [steps, features].
#include "ops/recurrent.h"

#include <algorithm>

#include "base/error.h"
#include "formats/ncnn/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/formulas/expr.h"

namespace ferry::ncnn {
namespace {

// The weights, the bias and the recurrent weights, as the layer loads them.
Terms arraysOf(Speller& out, const Recurrent& op, const RecurrentOperands& given) {
  Graph scratch;
  Builder b(scratch);
  const Dim size = given.recurrentWeights->dim(2);
  const auto constant = [&](const Value* value) {
    return Expr(b, b.constant(weightsOf(value)->converted(DType::Float32)));
  };
  const auto gate = [&](const Expr& x, int64_t index) { return x.narrow(1, size * index, size); };
  const auto reordered = [&](const Expr& x) {
    Values gates;
    for (const int64_t index : gateOrder(op.kind)) gates.push_back(gate(x, index));
    return concat(b, gates, 1);
  };

  const Dim width = size * op.gateCount();
  const Expr both = given.bias ? constant(given.bias) : filled(b, {op.directionCount(), width * 2}, 0);
  Expr bias = reordered(both.narrow(1, 0, width) + both.narrow(1, width, width));
  // The reset gate scales the recurrent bias of a GRU's last gate, so that one stays apart.
  if (op.kind == Recurrent::Gru) bias = concat(b, {bias.narrow(1, 0, size * 2), gate(both, 2), gate(both, 5)}, 1);

  Terms arrays;
  for (const Expr& array : {reordered(constant(given.weights)), bias, reordered(constant(given.recurrentWeights))}) {
    if (!array->constant()) unsupported("its weights are too large to rearrange");
    arrays.push_back(taggedArray(out, *array->constant()));
  }
  return arrays;
}

Spelled recurrent(Speller& out, const Node& node) {
  const Recurrent& op = *node.as<Recurrent>();
  const RecurrentOperands given = op.operandsOf(node.inputs());
  if (!op.isPlain(given) || (op.kind == Recurrent::Gru && !op.linearBeforeReset))
    return cannotRun(Limit::Op, "with these options");
  if (!weightsOf(given.weights) || !weightsOf(given.recurrentWeights) || (given.bias && !weightsOf(given.bias)))
    return cannotRun(Limit::NotConstant, "with computed weights");
  const bool hasCell = op.kind == Recurrent::Lstm;
  if (hasCell && !given.hidden != !given.cell) return cannotRun(Limit::MissingOperand, "with half of its state");

  // Between [rows, batch, width] and a matrix for each item.
  const Dim batch = given.x->dim(1);
  const auto byItem = [&](const Value* x) {
    const Mat items = batchOf(batch, {x->dim(0), x->dim(2)});
    return batch == 1 ? operand(out, x, items)
                      : reshaped(out, permute(out, operand(out, x, {x->shape()}), {1, 0, 2}), items);
  };
  const int64_t size = given.recurrentWeights->dim(2).value();
  const auto byRow = [&](Term* items, const Dim& rows) {
    return batch == 1 ? items : permute(out, reshaped(out, items, {{batch, rows, size}}), {1, 0, 2});
  };

  Terms inputs{byItem(given.x)};
  for (const Value* state : {given.hidden, given.cell})
    if (state) inputs.push_back(byItem(state));
  const Dim steps = given.x->dim(0);
  const int64_t directions = op.directionCount();
  std::vector<Mat> mats(node.outputs().size(), batchOf(batch, {directions, size}));
  mats[0] = batchOf(batch, {steps, directions * size});
  Terms results = layer(out, mats, node.op().label(), joined(inputs, arraysOf(out, op, given)),
                        {{"num_output", size},
                         {"weight_data_size", elementCount(given.weights->shape()).value()},
                         {"direction", op.direction}});
  for (size_t i = 0; i < results.size(); ++i) results[i] = byRow(results[i], i == 0 ? steps * directions : directions);
  return results;
}

}  // namespace

std::vector<Spelling> recurrentSpellings() { return {{&kindOf<Recurrent>, recurrent}}; }

}  // namespace ferry::ncnn
