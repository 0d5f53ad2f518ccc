// Recurrent layers. Those that ONNX's definition covers become a Recurrent op; the others, and any under a mask, run
// their cell step by step. Keras's gates are input, forget, cell, output for an LSTM, and update, reset, hidden for a
// GRU.
#include "ops/recurrent.h"

#include <algorithm>

#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "formats/keras/layers/wrappers.h"
#include "ops/checks/layers.h"
#include "ops/formulas/scan.h"
#include "ops/linear.h"

namespace ferry::keras {
namespace {

constexpr int64_t mostUnrolledSteps = 32;

Recurrent::Kind cellKind(const Reading& n) { return n.variant<Recurrent::Kind>(); }
bool isCuDnn(const Layer& layer) { return layer.op.starts_with("CuDNN"); }
bool goesBackwards(const Reading& n) { return n.flag("go_backwards") != n.layer.isMirrored; }
bool givesSequence(const Reading& n) { return n.flag("return_sequences") || n.layer.feedsCell; }

Expr gateFunction(const Reading& n, const Expr& x) { return activated(n, x, "recurrent_activation", "sigmoid"); }
Expr cellFunction(const Reading& n, const Expr& x) { return activated(n, x, "activation", "tanh"); }

// The matrices are [gates * units, inputs].
struct Cell {
  Dim units;
  Value* kernel = nullptr;
  Value* recurrentKernel = nullptr;
  Value* bias = nullptr;
  Value* recurrentBias = nullptr;  // of a GRU that resets after its product
  bool resetsAfter = false;
};

// Gives the states after one step, the output first. The input has been through the cell's kernel.
using Step = std::function<Values(const Expr& input, const Values& states)>;

// What a layer computes, with the steps first and in the order of time.
struct Outcome {
  Value* sequence;
  Value* last;
  Values states;
};

// cuDNN has each gate's matrix as [units, inputs], in a tensor of the shape that Keras gives the others.
Expr matrixOf(const Reading& n, std::string_view name, const Dim& inputs, const Dim& units, int64_t gates) {
  const Expr stored = n.weight(name, {inputs, units * gates}, "cell");
  if (!isCuDnn(n.layer)) return stored.transpose({1, 0});
  return stored.reshape({inputs, gates, units}).transpose({1, 0, 2}).reshape({units * gates, inputs});
}

Cell cellOf(const Reading& n, const Dim& features) {
  const int64_t gates = Recurrent{cellKind(n)}.gateCount();
  const Dim units = n.extent("units");
  const Dim width = units * gates;
  Cell cell{units, matrixOf(n, "kernel", features, units, gates), matrixOf(n, "recurrent_kernel", units, units, gates)};
  cell.resetsAfter = cellKind(n) == Recurrent::Gru && (n.flag("reset_after") || isCuDnn(n.layer));
  if (!n.hasWeight("bias", "cell")) return cell;
  if (!cell.resetsAfter && !isCuDnn(n.layer)) {
    cell.bias = n.weight("bias", {width}, "cell");
    return cell;
  }
  const Expr both = n.weight("bias", "cell").reshape({width * 2});
  const Expr first = both.narrow(0, 0, width);
  const Expr second = both.narrow(0, width, width);
  cell.bias = cell.resetsAfter ? first : first + second;
  if (cell.resetsAfter) cell.recurrentBias = second;
  return cell;
}

Expr projected(const Expr& x, Value* matrix, Value* bias) {
  return x.apply(Dense(), bias ? Values{matrix, bias} : Values{matrix});
}

Values lstmStep(const Reading& n, const Expr& sums, Value* carry, int64_t axis) {
  const Dim units = carry->dim(axis);
  const auto gate = [&](int64_t index) { return sums.narrow(axis, units * index, units); };
  const Expr next =
      gateFunction(n, gate(1)) * Expr(sums.builder(), carry) + gateFunction(n, gate(0)) * cellFunction(n, gate(2));
  return {gateFunction(n, gate(3)) * cellFunction(n, next), next};
}

Step stepOf(const Reading& n, const Cell& cell) {
  const bool isSplit = cellKind(n) == Recurrent::Gru && !cell.resetsAfter;
  const Expr all(n.b, cell.recurrentKernel);
  Value* feedback = isSplit ? all.narrow(0, 0, cell.units * 2) : all;
  Value* candidateKernel = isSplit ? all.narrow(0, cell.units * 2, cell.units) : all;
  return [=, &n](const Expr& input, const Values& states) -> Values {
    const Expr hidden(input.builder(), states[0]);
    const Expr fed = projected(hidden, feedback, cell.recurrentBias);
    if (cellKind(n) == Recurrent::Lstm) return lstmStep(n, input + fed, states[1], 1);
    if (cellKind(n) == Recurrent::Rnn) return {cellFunction(n, input + fed)};
    const auto gate = [&](const Expr& x, int64_t index) { return x.narrow(1, cell.units * index, cell.units); };
    const Expr update = gateFunction(n, gate(input, 0) + gate(fed, 0));
    const Expr reset = gateFunction(n, gate(input, 1) + gate(fed, 1));
    const Expr recalled = cell.resetsAfter ? reset * gate(fed, 2) : projected(reset * hidden, candidateKernel, nullptr);
    const Expr candidate = cellFunction(n, gate(input, 2) + recalled);
    return {candidate + update * (hidden - candidate)};
  };
}

// Keras 2 lists them after the input.
Values givenStates(const Reading& n) {
  const Values all = n.tensors("x");
  if (all.empty()) invalid("it has no input");
  Values states = all.size() > 1 ? Values(all.begin() + 1, all.end()) : n.tensors("initial_state");
  if (n.flag("stateful")) {
    if (!n.find("kept_state"))
      unsupported("it is stateful, which we convert only for a plain layer that is called once");
    states = n.tensors("kept_state");
  }
  if (!states.empty() && states.size() != stateCountOf(n.layer)) invalid("it is given ", states.size(), " states");
  return states;
}

Expr withStepsFirst(const Reading& n, const Expr& x) {
  return n.flag("time_major") ? x : x.transpose(movingAxis(std::max<int64_t>(x->rank(), 2), 1, 0));
}

Expr sequencesOf(const Reading& n) {
  const Values all = n.tensors("x");
  return Expr(n.b, all.empty() ? nullptr : all[0]).cast(n.dtype());
}

bool zeroesMaskedSteps(const Reading& n) {
  const bool asks = n.flag("zero_output_for_mask");
  const bool isOverruled = n.layer.side != Layer::Side::Alone && n.version.family == Version::Family::TensorFlow;
  return isOverruled ? n.flag("return_sequences") : asks;
}

// A masked step keeps the states, and gives zeros or the output before it.
Outcome stepByStep(const Reading& n, const Expr& inputs, const Shape& stateShape, const Step& step) {
  const Values given = givenStates(n);
  const Expr zeros = filled(n.b, stateShape, 0, inputs->dtype());
  Values initial = given.empty() ? Values(stateCountOf(n.layer), zeros) : given;
  const size_t stateCount = initial.size();
  Value* masks = nullptr;
  if (n.mask()) {
    checkRank("mask", n.mask()->type(), 2);
    masks = withStepsFirst(n, {n.b, n.mask()}).unsqueeze(sequence(2, std::ssize(stateShape) + 1));
  }
  const bool zeroes = masks && zeroesMaskedSteps(n);
  // Otherwise the output is always the first state.
  const bool carriesOutput = zeroes || (masks && !given.empty() && n.version.family == Version::Family::TensorFlow);
  if (carriesOutput) initial.push_back(zeros);

  Scan scan{inputs->dim(0), goesBackwards(n), mostUnrolledSteps};
  if (givesSequence(n)) scan.rows = {zeros->type().withShape(joined({1}, stateShape))};
  const Values results = addScan(n.b, scan, initial, [&](Builder& inner, Value* index, const Values& states) {
    Values next = step(rowAt(inner, inputs, index).squeeze({0}), states);
    if (carriesOutput) next.push_back(next[0]);
    if (masks) {
      const Expr counts = rowAt(inner, masks, index).squeeze({0});
      for (size_t i = 0; i < next.size(); ++i)
        next[i] = counts.select(next[i], zeroes && i == stateCount ? Expr(inner, next[i]).like(0) : states[i]);
    }
    if (!scan.rows.empty()) next.push_back(Expr(inner, next[carriesOutput ? stateCount : 0]).unsqueeze({0}));
    return next;
  });
  return {results.back(),
          results[carriesOutput ? stateCount : 0],
          {results.begin(), results.begin() + static_cast<ptrdiff_t>(stateCount)}};
}

// False for a function that the op lacks.
bool addFunction(const Reading& n, const std::string& name, Recurrent& op) {
  struct Known {
    std::string_view name;
    Recurrent::Function function;
    double alpha = 0;
    double beta = 0;
  };
  const Known known[] = {{"sigmoid", Recurrent::Sigmoid},
                         {"tanh", Recurrent::Tanh},
                         {"relu", Recurrent::Relu},
                         {"linear", Recurrent::Affine, 1},
                         {"hard_sigmoid", Recurrent::HardSigmoid, n.version.isAtLeast(3) ? 1.0 / 6 : 0.2, 0.5}};
  const Known* found = std::ranges::find(known, name, &Known::name);
  if (found == std::end(known)) return false;
  op.functions.push_back(found->function);
  op.alphas.push_back(found->alpha);
  op.betas.push_back(found->beta);
  return true;
}

std::optional<Recurrent> opOf(const Reading& n, const Cell& cell) {
  Recurrent op{.kind = cellKind(n),
               .direction = goesBackwards(n) ? Recurrent::Direction::Reverse : Recurrent::Direction::Forward,
               .linearBeforeReset = cell.resetsAfter};
  const std::string gates = activationName(n, "recurrent_activation", "sigmoid");
  const std::string output = activationName(n, "activation", "tanh");
  if (gates == "sigmoid" && output == "tanh") return op;
  if (op.kind != Recurrent::Rnn && !addFunction(n, gates, op)) return std::nullopt;
  if (op.kind == Recurrent::Lstm && !addFunction(n, output, op)) return std::nullopt;
  return addFunction(n, output, op) ? std::optional(op) : std::nullopt;
}

Outcome asOneOp(const Reading& n, const Recurrent& op, const Expr& x, const Cell& cell) {
  const auto inOurOrder = [&](Value* parameter) {
    const Expr all(n.b, parameter);
    if (op.kind != Recurrent::Lstm) return all.unsqueeze({0});
    Values gates;
    for (const int64_t gate : {0, 3, 1, 2}) gates.push_back(all.narrow(0, cell.units * gate, cell.units));
    return concat(n.b, gates, 0).unsqueeze({0});
  };
  RecurrentOperands operands{x, inOurOrder(cell.kernel), inOurOrder(cell.recurrentKernel)};
  if (cell.bias) {
    Value* second = cell.recurrentBias ? cell.recurrentBias : filled(n.b, cell.bias->shape(), 0, x->dtype());
    operands.bias = concat(n.b, {inOurOrder(cell.bias), inOurOrder(second)}, 1);
  }
  const Values given = givenStates(n);
  if (!given.empty()) operands.hidden = Expr(n.b, given[0]).unsqueeze({0});
  if (given.size() > 1) operands.cell = Expr(n.b, given[1]).unsqueeze({0});
  const Values results = op.addTo(n.b, operands);
  Values states;
  for (size_t i = 1; i < results.size(); ++i) states.push_back(Expr(n.b, results[i]).squeeze({0}));
  return {Expr(n.b, results[0]).squeeze({1}), states[0], states};
}

// A sequence is in the order in which its steps ran, which a Bidirectional then undoes for its backward half.
Values resultsOf(const Reading& n, const Outcome& outcome) {
  for (const char* rate : {"dropout", "recurrent_dropout"})
    if (n.layer.find(rate) && n.layer.find(rate)->real() > 0) refuseTraining(n);
  n.attributes.excuse("return_state unroll unit_forget_bias implementation use_cudnn zero_output_for_mask");
  if (!givesSequence(n)) return joined(Values{outcome.last}, outcome.states);
  const bool isReversed = !n.layer.feedsCell && goesBackwards(n) != (n.layer.side == Layer::Side::Backward);
  const Expr sequence = Expr(n.b, outcome.sequence).reverse(isReversed ? Ints{0} : Ints());
  return joined(Values{withStepsFirst(n, sequence)}, outcome.states);
}

Values recurrent(const Reading& n) {
  checkRank("input", sequencesOf(n)->type(), 3);
  const Expr x = withStepsFirst(n, sequencesOf(n));
  const Cell cell = cellOf(n, x->dim(2));
  if (const std::optional<Recurrent> op = opOf(n, cell); op && !n.mask()) return resultsOf(n, asOneOp(n, *op, x, cell));
  return resultsOf(n, stepByStep(n, projected(x, cell.kernel, cell.bias), {x->dim(1), cell.units}, stepOf(n, cell)));
}

// The input's convolution runs once, over all steps.
Values convolutional(const Reading& n) {
  const Expr x = withStepsFirst(n, sequencesOf(n));
  const Layout layout = n.layout();
  const Expr frames = x.reshape(joined({x->dim(0) * x->dim(1)}, part(x->shape(), 2, x->rank())));
  const int64_t spatialRank = std::ssize(spatialSizes(layout, frames->shape()));
  const int64_t axis = channelAxis(layout, frames->rank());
  const Dim filters = n.extent("filters");
  const Shape sizes = shapeOf(n.perAxis("kernel_size", spatialRank));
  const Expr kernel = n.weight("kernel", joined(sizes, {frames->dim(axis), filters * 4}), "cell");
  const Expr feedback = n.weight("recurrent_kernel", joined(sizes, {filters, filters * 4}), "cell");

  Expr sums = convolved(frames, kernel, layout, windowOf(n, spatialRank));
  if (n.hasWeight("bias", "cell"))
    sums = sums + alongChannels(n, n.weight("bias", {filters * 4}, "cell"), sums->rank());
  const Shape stateShape = imageShape(layout, x->dim(1), filters, spatialSizes(layout, sums->shape()));
  Window keepsSize = Window::plain(spatialRank);
  keepsSize.same = true;
  const Step step = [&](const Expr& input, const Values& states) {
    const Expr fed = convolved({input.builder(), states[0]}, feedback, layout, keepsSize);
    return lstmStep(n, input + fed, states[1], axis);
  };
  const Shape perStep = joined({x->dim(0), x->dim(1)}, part(sums->shape(), 1, sums->rank()));
  return resultsOf(n, stepByStep(n, sums.reshape(perStep), stateShape, step));
}

constexpr WeightRow cellWeights[] = {
    {"kernel", nullptr, "cell"}, {"recurrent_kernel", nullptr, "cell"}, {"bias", usesBias, "cell"}};

constexpr Row layer(std::string_view names, Values (*read)(const Reading&), Recurrent::Kind kind) {
  return {.names = names,
          .read = read,
          .variant = kind,
          .parameters = "initial_state mask training",
          .weights = cellWeights,
          .masks = MaskRule::Recurrent,
          .readsMasks = true};
}

constexpr Row rows[] = {
    layer("LSTM CuDNNLSTM", recurrent, Recurrent::Lstm),
    layer("GRU CuDNNGRU", recurrent, Recurrent::Gru),
    layer("SimpleRNN", recurrent, Recurrent::Rnn),
    layer("ConvLSTM1D ConvLSTM2D ConvLSTM3D", convolutional, Recurrent::Lstm),
};

}  // namespace

Rows recurrentRows() { return rows; }

}  // namespace ferry::keras
