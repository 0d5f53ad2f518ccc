// LSTM, GRU and RNN, whole and as cells.
#include "ops/recurrent.h"

#include "formats/pytorch/ops/table.h"
#include "ir/core_ops.h"

namespace ferry::pytorch {
namespace {

enum Variant : uint8_t { Lstm, Gru, RnnTanh, RnnRelu };

Recurrent opOf(const Reading& n, bool isBidirectional) {
  const auto variant = n.variant<Variant>();
  Recurrent op{.kind = variant == Lstm  ? Recurrent::Lstm
                       : variant == Gru ? Recurrent::Gru
                                        : Recurrent::Rnn,
               .direction = isBidirectional ? Recurrent::Direction::Both : Recurrent::Direction::Forward,
               .linearBeforeReset = variant == Gru};
  if (variant != RnnRelu) return op;
  op.functions.assign(op.directionCount(), Recurrent::Relu);
  op.alphas = op.betas = std::vector<double>(op.functions.size());
  return op;
}

// PyTorch's gates are input, forget, cell, output for an LSTM, and reset, update, hidden for a GRU.
Expr inOurGateOrder(Builder& b, const Recurrent& op, Value* parameter) {
  const Constant* known = weightsOf(Expr(b, parameter));
  const Expr x(b, known ? b.constant(known->converted(parameter->dtype())) : parameter);
  const Dim size = floorDiv(x->dim(0), op.gateCount());
  Values gates;
  for (const int64_t gate : op.kind == Recurrent::Lstm  ? Ints{0, 3, 1, 2}
                            : op.kind == Recurrent::Gru ? Ints{1, 0, 2}
                                                        : Ints{0})
    gates.push_back(x.narrow(0, size * gate, size));
  return concat(b, gates, 0);
}

// `parameters` has, for each direction, the two matrices and perhaps the two biases.
Values addLayer(Builder& b, const Recurrent& op, Value* x, std::span<Value* const> parameters, const Values& states) {
  const size_t count = parameters.size() / op.directionCount();
  const auto stacked = [&](size_t index) {
    Values directions;
    for (; index < parameters.size(); index += count) directions.push_back(inOurGateOrder(b, op, parameters[index]));
    return stack(b, directions, 0);
  };
  RecurrentOperands operands{x, stacked(0), stacked(1)};
  if (count == 4) operands.bias = concat(b, {stacked(2), stacked(3)}, 1);
  operands.hidden = states[0];
  if (op.kind == Recurrent::Lstm) operands.cell = states[1];
  return op.addTo(b, operands);
}

Values statesOf(const Reading& n) {
  const Values states = n.list("hx");
  if (states.size() != (n.variant<Variant>() == Lstm ? 2 : 1)) invalid("it has ", states.size(), " states");
  return states;
}

Values layers(const Reading& n) {
  if (n.has("batch_sizes")) unsupported("it takes a packed sequence; give it the padded one");
  if (n.real("dropout") != 0) n.refuseTraining("train");
  n.find("train");
  const Recurrent op = opOf(n, n.flag("bidirectional"));
  const int64_t directions = op.directionCount();
  const int64_t perLayer = directions * (n.flag("has_biases") ? 4 : 2);
  const int64_t layerCount = n.integer("num_layers");
  const Values parameters = n.list("params");
  if (Dim(perLayer) * layerCount != std::ssize(parameters)) unsupported("we cannot convert an LSTM with proj_size");
  const Ints toStepsFirst = n.flag("batch_first") ? Ints{1, 0, 2} : Ints{0, 1, 2};
  const Values initial = statesOf(n);

  Expr x = n[0].transpose(toStepsFirst);
  std::vector<Values> lastStates(initial.size());
  for (int64_t layer = 0; layer < layerCount; ++layer) {
    Values states;
    for (Value* all : initial) states.push_back(Expr(n.b, all).narrow(0, layer * directions, directions));
    const Values results = addLayer(n.b, op, x, std::span(parameters).subspan(layer * perLayer, perLayer), states);
    x = Expr(n.b, results[0]).transpose({0, 2, 1, 3}).reshape({x->dim(0), x->dim(1), results[0]->dim(3) * directions});
    for (size_t i = 0; i < initial.size(); ++i) lastStates[i].push_back(results[i + 1]);
  }
  Values outputs{x.transpose(toStepsFirst)};
  for (const Values& state : lastStates) outputs.push_back(concat(n.b, state, 0));
  return outputs;
}

// One step of one layer.
Values cell(const Reading& n) {
  Values parameters{n["w_ih"], n["w_hh"]};
  if (n.find("b_ih")) parameters = joined(parameters, Values{n["b_ih"], n["b_hh"]});
  Values states = statesOf(n);
  for (Value*& state : states) state = Expr(n.b, state).unsqueeze({0});
  const Values results = addLayer(n.b, opOf(n, false), n[0].unsqueeze({0}), parameters, states);
  for (size_t i = 0; i < states.size(); ++i) states[i] = Expr(n.b, results[i + 1]).squeeze({0});
  return states;
}

}  // namespace

Rows recurrentRows() {
  static const Row rows[] = {
      {"lstm", layers, Lstm},           {"gru", layers, Gru},
      {"rnn_tanh", layers, RnnTanh},    {"rnn_relu", layers, RnnRelu},
      {"lstm_cell", cell, Lstm},        {"gru_cell", cell, Gru},
      {"rnn_tanh_cell", cell, RnnTanh}, {"rnn_relu_cell", cell, RnnRelu},
  };
  return rows;
}

}  // namespace ferry::pytorch
