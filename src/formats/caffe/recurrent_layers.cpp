// LSTM and RNN. The bottoms are the sequence [steps, batch, ...], markers [steps, batch] that are 0 where a sequence
// starts, perhaps an input [batch, ...] that is the same at each step, and with `expose_hidden` the first state.
// Without it, Caffe starts each run from the last state of the run before.
#include <functional>

#include "formats/caffe/reading.h"
#include "ops/indexing.h"
#include "ops/linear.h"

namespace ferry::caffe {
namespace {

// From the step's projected input, its markers [1, batch, 1] and the state, to the next state: hidden first.
using Cell = std::function<Values(const Expr& input, const Expr& continues, const Values& state)>;

bool hasStateInputs(const Reading& n) { return n.flag("expose_hidden") || n.keepsState; }

bool hasStaticInput(const Reading& n, size_t stateCount) {
  return n.inputCount() > 2 + (hasStateInputs(n) ? stateCount : 0);
}

// Gives every hidden state, then the last state.
Values overSteps(const Reading& n, int64_t width, size_t stateCount, const Cell& cell) {
  Builder& b = n.b;
  const Dim& steps = n[0]->dim(0);
  const Dim& batch = n[0]->dim(1);
  const int64_t size = n.integer("num_output");
  Expr inputs = n[0].reshape({steps, batch, -1}).apply(Dense(), {n.blob(0, {width, -1}), n.blob(1, {width})});
  if (hasStaticInput(n, stateCount))
    inputs = inputs + n[2].reshape({batch, -1}).apply(Dense(), {n.blob(2, {width, -1})});

  Values variables{b.scalar(0, DType::Int32), filled(b, {steps, batch, size}, 0)};
  const bool isGiven = hasStateInputs(n);
  for (size_t i = 0; i < stateCount; ++i)
    variables.push_back(isGiven ? n[n.inputCount() - stateCount + i] : filled(b, {1, batch, size}, 0));
  const Expr markers = n[1].reshape({steps, batch, 1});
  const Values last = b.loop(
      variables,
      [&](Builder& test, const Values& now) -> Value* {
        return Expr(test, now[0]).binary(Binary::Less, sizeScalar(test, steps, DType::Int32));
      },
      [&](Builder& body, const Values& now) {
        const Expr step(body, now[0]);
        const auto current = [&](Value* all) { return Expr(body, all).apply(Gather(), {step.reshape({1})}); };
        Values next = cell(current(inputs), current(markers), {now.begin() + 2, now.end()});
        next.insert(next.begin(), {step + 1, Expr(body, now[1]).apply(ScatterNd(), {step.reshape({1, 1}), next[0]})});
        return next;
      });
  return {last.begin() + 1, last.end()};
}

// The gates are in the order input, forget, output, cell.
Values readLstm(const Reading& n) {
  const int64_t size = n.integer("num_output");
  Value* recurrent = n.blob(hasStaticInput(n, 2) ? 3 : 2, {4 * size, size});
  return overSteps(n, 4 * size, 2, [&](const Expr& input, const Expr& continues, const Values& state) -> Values {
    Builder& b = input.builder();
    const Expr gates = input + (continues * Expr(b, state[0])).apply(Dense(), {recurrent});
    const auto gate = [&](int64_t index, Unary::Kind function) {
      return gates.narrow(2, index * size, size).unary(function);
    };
    const Expr cell =
        continues * gate(1, Unary::Sigmoid) * Expr(b, state[1]) + gate(0, Unary::Sigmoid) * gate(3, Unary::Tanh);
    return {gate(2, Unary::Sigmoid) * cell.unary(Unary::Tanh), cell};
  });
}

// The output is a second layer on top of the hidden state.
Values readRnn(const Reading& n) {
  const int64_t size = n.integer("num_output");
  const size_t first = hasStaticInput(n, 1) ? 3 : 2;
  Value* recurrent = n.blob(first, {size, size});
  Values tops = overSteps(n, size, 1, [&](const Expr& input, const Expr& continues, const Values& state) -> Values {
    return {(input + (continues * Expr(input.builder(), state[0])).apply(Dense(), {recurrent})).unary(Unary::Tanh)};
  });
  tops[0] = Expr(n.b, tops[0])
                .apply(Dense(), {n.blob(first + 1, {size, size}), n.blob(first + 2, {size})})
                .unary(Unary::Tanh);
  return tops;
}

}  // namespace

std::vector<LayerType> recurrentLayers() {
  return {{"LSTM", "recurrent_param", readLstm}, {"RNN", "recurrent_param", readRnn}};
}

}  // namespace ferry::caffe
