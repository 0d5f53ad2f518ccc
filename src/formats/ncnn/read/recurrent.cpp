// LSTM, GRU and RNN. With int8 weights, we compute in floats.
#include "ops/recurrent.h"

#include <span>

#include "base/error.h"
#include "formats/ncnn/read/reading.h"
#include "ir/core_ops.h"

namespace ferry::ncnn {
namespace {

// The rows of the directions follow each other.
void loadRecurrent(Loading& n) {
  const Recurrent op{.kind = n.variant<Recurrent::Kind>()};
  const int64_t directions = n.integer("direction", 0) == static_cast<int64_t>(Recurrent::Direction::Both) ? 2 : 1;
  const int64_t outputs = n.count("num_output");
  const int64_t size = op.kind == Recurrent::Lstm ? n.count("hidden_size", outputs) : outputs;
  const int64_t rows = directions * op.gateCount() * size;
  n.tagged("weights", {rows, n.remainingSize({rows})});
  n.tagged("bias", {directions, op.kind == Recurrent::Rnn ? size : 4 * size});
  n.tagged("recurrent_weights", {rows, outputs});
  if (size != outputs) n.tagged("projection", {directions * outputs, size});
  if (!n.hasInt8Weights()) return;
  n.scalesOf("weights", rows);
  n.scalesOf("recurrent_weights", rows);
}

// A GRU has a fourth row of biases, for the recurrent product of its last gate.
Values recurrent(const Reading& n) {
  if (n.hasArray("projection")) unsupported("we cannot convert an LSTM with a projection");
  const Recurrent op{.kind = n.variant<Recurrent::Kind>(),
                     .direction = n.member("direction", Recurrent::Direction::Both),
                     .linearBeforeReset = n.variant<Recurrent::Kind>() == Recurrent::Gru};
  const int64_t directions = op.directionCount();
  const int64_t size = n.integer("num_output");
  const int64_t width = op.gateCount() * size;
  const auto gates = [&](const Expr& x, const Ints& order) {
    Values parts;
    for (const int64_t index : order) parts.push_back(x.narrow(1, index * size, size));
    return concat(n.b, parts, 1);
  };
  const auto matrices = [&](const char* name) {
    const Constant floats = weightsOf(n.array(name))->converted(DType::Float32);
    return gates(Expr(n.b, n.b.constant(floats)).reshape({directions, width, -1}), gateOrder(op.kind));
  };
  const Expr stored = n.array("bias");
  Expr bias = gates(stored, gateOrder(op.kind)).pad({0, 0}, {0, op.kind == Recurrent::Gru ? 2 * size : width});
  if (op.kind == Recurrent::Gru) bias = concat(n.b, {bias, gates(stored, {3})}, 1);

  const Values given = n.sameBatch();
  const Expr x = withRank({n.b, given.empty() ? nullptr : given[0]}, 3);
  RecurrentOperands operands{x.transpose({1, 0, 2}), matrices("weights"), matrices("recurrent_weights"), bias};
  const auto state = [&](size_t slot) {
    return Expr(n.b, given[slot]).reshape({x->dim(0), directions, size}).transpose({1, 0, 2});
  };
  if (given.size() == (op.kind == Recurrent::Lstm ? 3 : 2)) operands.hidden = state(1);
  if (given.size() == 3 && op.kind == Recurrent::Lstm) operands.cell = state(2);

  Values results = op.addTo(n.b, operands);
  results[0] = Expr(n.b, results[0]).transpose({2, 0, 1, 3}).reshape({x->dim(0), x->dim(1), directions * size});
  for (Value*& last : std::span(results).subspan(1)) last = Expr(n.b, last).transpose({1, 0, 2});
  return results;
}

}  // namespace

std::vector<LayerType> recurrentLayers() {
  return {{"GRU", recurrent, Recurrent::Gru, loadRecurrent},
          {"LSTM", recurrent, Recurrent::Lstm, loadRecurrent},
          {"RNN", recurrent, Recurrent::Rnn, loadRecurrent}};
}

}  // namespace ferry::ncnn
