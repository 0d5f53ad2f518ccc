// Readers of the fused recurrent layers.
#include <algorithm>

#include "formats/tflite/read/reading.h"
#include "ir/core_ops.h"
#include "ops/recurrent.h"
#include "ops/streaming.h"

namespace ferry::tflite {
namespace {

using enum Code;
using schema::Activation;

// Where BIDIRECTIONAL_SEQUENCE_LSTM keeps what. Each direction has the slots before the layer norm's.
constexpr size_t bidirectionalStates = 1 + (2 * FusedLstm::NormScales);
constexpr size_t bidirectionalAuxiliary = bidirectionalStates + 4;
// An RNN direction has weights, recurrent weights, a bias and a state.
constexpr size_t rnnInputs = 4;

FusedLstm lstmOf(const Reading& n, bool timeMajor) {
  FusedLstm lstm{.timeMajor = timeMajor, .squashes = n.activation() == Activation::TANH};
  const std::optional<Clamp> range = clampOf(n.activation());
  if (!lstm.squashes && !range) unsupported("we do not know its activation");
  lstm.range = range.value_or(Clamp());
  if (n.real("cell_clip") > 0) lstm.cellClip = n.real("cell_clip");
  if (n.real("proj_clip") > 0) lstm.projectionClip = n.real("proj_clip");
  return lstm;
}

// `skipped` inputs lie between x and the first slot. States may have any shape that holds their elements.
Values addLstm(const Reading& n, FusedLstm lstm, const Expr& x, size_t hiddenInput, size_t slotCount,
               size_t skipped = 0) {
  const Shape state{x->dim(lstm.timeMajor ? 1 : 0), -1};
  Values operands{x, n[hiddenInput].reshape(state), n[hiddenInput + 1].reshape(state)};
  for (size_t slot = 0; slot < slotCount; ++slot) {
    Value* weights = n.optional(lstmInputOf(slot) + skipped);
    if (!weights) continue;
    lstm.present.push_back(static_cast<int64_t>(slot));
    operands.push_back(x->isQuantized() ? weights : asSymmetric({n.b, weights}));
  }
  const auto& intermediates = itemsOf(n.op.table->intermediates());
  for (size_t i = 0; x->isQuantized() && intermediates.size() == lstm.intermediates.size() && i < intermediates.size();
       ++i)
    lstm.intermediates.at(i) = n.op.file->typeOf(*itemAt(n.op.graph->tensors(), intermediates[i], "tensor")).element;
  Values results = n.b.addAll(lstm, operands);
  for (const size_t i : {0, 1}) results[i + 1] = Expr(n.b, results[i + 1]).reshape(n[hiddenInput + i]->shape());
  return results;
}

Values readLstm(const Reading& n) {
  if (n.integer("kernel_type") != 0) return passThrough(n);
  Values results = addLstm(n, lstmOf(n, true), n[0].unsqueeze({0}), lstmHiddenInput, FusedLstm::SlotCount);
  results[0] = Expr(n.b, results[0]).squeeze({0});
  return results;
}

Values readSequenceLstm(const Reading& n) {
  return addLstm(n, lstmOf(n, n.flag("time_major")), n[0], lstmHiddenInput, FusedLstm::SlotCount);
}

// From each direction's sequence and states. The backward one has run over the reversed input.
Values bothDirections(const Reading& n, const Values& forward, const Values& backward, bool timeMajor, bool merges) {
  Values results{forward[0], Expr(n.b, backward[0]).reverse({timeMajor ? 0 : 1})};
  if (merges) results = {concat(n.b, results, 2)};
  for (const Values* direction : {&forward, &backward})
    results.insert(results.end(), direction->begin() + 1, direction->end());
  return results;
}

// An auxiliary input without weights of its own is the backward direction's input.
Expr backwardInput(const Reading& n, size_t auxiliary, bool timeMajor) {
  for (size_t i = auxiliary + 1; i < n.inputCount(); ++i)
    if (n.optional(i)) unsupported("it has weights for an auxiliary input");
  return n[n.optional(auxiliary) ? auxiliary : 0].reverse({timeMajor ? 0 : 1});
}

Values readBidirectionalLstm(const Reading& n) {
  const FusedLstm lstm = lstmOf(n, n.flag("time_major"));
  constexpr size_t slots = FusedLstm::NormScales;
  const Values forward = addLstm(n, lstm, n[0], bidirectionalStates, slots);
  const Values backward =
      addLstm(n, lstm, backwardInput(n, bidirectionalAuxiliary, lstm.timeMajor), bidirectionalStates + 2, slots, slots);
  return bothDirections(n, forward, backward, lstm.timeMajor, n.flag("merge_outputs"));
}

Expr realsAt(const Reading& n, size_t index) {
  return n[index]->isQuantized() ? Expr(n.b, asSymmetric(n[index])).apply(Dequantize()) : n[index];
}

// Gives the sequence and the last state.
Values addRnn(const Reading& n, const Expr& x, size_t first, Activation activation, bool timeMajor) {
  const Ints order = timeMajor ? Ints{0, 1, 2} : Ints{1, 0, 2};
  Recurrent rnn{Recurrent::Rnn};
  if (activation != Activation::TANH && activation != Activation::RELU && activation != Activation::NONE)
    unsupported("its activation is ", schema::EnumNameActivation(activation));
  if (activation != Activation::TANH) {
    rnn.functions = {activation == Activation::RELU ? Recurrent::Relu : Recurrent::Affine};
    rnn.alphas = {1};
    rnn.betas = {0};
  }
  const Expr bias = n[first + 2];
  const Values results = rnn.addTo(n.b, {.x = x.transpose(order),
                                         .weights = realsAt(n, first).unsqueeze({0}),
                                         .recurrentWeights = realsAt(n, first + 1).unsqueeze({0}),
                                         .bias = bias.pad({0}, {bias->dim(0)}).unsqueeze({0}),
                                         .hidden = n[first + 3].unsqueeze({0})});
  return {Expr(n.b, results[0]).squeeze({1}).transpose(order), Expr(n.b, results[1]).squeeze({0})};
}

Values readRnn(const Reading& n) {
  Value* state = addRnn(n, n[0].unsqueeze({0}), 1, n.activation(), true)[1];
  return {state, state};
}

Values readSequenceRnn(const Reading& n) { return addRnn(n, n[0], 1, n.activation(), n.flag("time_major")); }

Values readBidirectionalRnn(const Reading& n) {
  const Activation activation = n.activation();
  const bool timeMajor = n.flag("time_major");
  const Values forward = addRnn(n, n[0], 1, activation, timeMajor);
  const Values backward =
      addRnn(n, backwardInput(n, 1 + (2 * rnnInputs), timeMajor), 1 + rnnInputs, activation, timeMajor);
  return bothDirections(n, forward, backward, timeMajor, n.flag("merge_outputs"));
}

Values readSvdf(const Reading& n) {
  const bool isInteger = n[0]->isQuantized();
  Values operands{n[0], n[4], isInteger ? n[1] : asSymmetric(n[1]), isInteger ? n[2] : asSymmetric(n[2])};
  if (n.optional(3)) operands.push_back(n[3]);
  Values results = n.b.addAll(Svdf{n.integer("rank")}, operands);
  // The integer kernel applies no activation.
  const Expr y(n.b, results[0]);
  const Activation activation = n.activation();
  if (!isInteger) results[0] = activation == Activation::TANH ? y.unary(Unary::Tanh) : activated(y, activation);
  return results;
}

// Circle's: x, the recurrent weights and their bias, the input's weights and their bias, and the first state.
// ONE's kernels run over the first axis of a single sequence and give the last state, whatever the options say.
Values readGru(const Reading& n) {
  if (n.flag("return_sequences") || n.activation() != Activation::NONE || n[0]->dim(1) != 1 || n[0]->isQuantized())
    return passThrough(n);
  const auto biasAt = [&](size_t index) -> Value* {
    return n.optional(index) ? n[index].reshape({1, -1}) : filled(n.b, {1, n[1]->dim(0)}, 0);
  };
  const Values results = Recurrent{.kind = Recurrent::Gru, .linearBeforeReset = true}.addTo(
      n.b, {.x = n[0],
            .weights = realsAt(n, 3).unsqueeze({0}),
            .recurrentWeights = realsAt(n, 1).unsqueeze({0}),
            .bias = concat(n.b, {biasAt(4), biasAt(2)}, 1),
            .hidden = n[5].reshape({1, 1, -1})});
  return {results[1]};
}

}  // namespace

Ints stateInputsOf(Code code) {
  switch (code) {
    case LSTM:
    case UNIDIRECTIONAL_SEQUENCE_LSTM: return {lstmHiddenInput, lstmHiddenInput + 1};
    case BIDIRECTIONAL_SEQUENCE_LSTM: return sequence(bidirectionalStates, bidirectionalAuxiliary);
    case RNN:
    case UNIDIRECTIONAL_SEQUENCE_RNN:
    case SVDF: return {rnnInputs};
    case BIDIRECTIONAL_SEQUENCE_RNN: return {rnnInputs, 2 * rnnInputs};
    default: return {};
  }
}

OperatorReaders recurrentReaders() {
  return {
      {LSTM, 5, 24, readLstm, Options::LSTMOptions},
      {UNIDIRECTIONAL_SEQUENCE_LSTM, 20, 24, readSequenceLstm, Options::UnidirectionalSequenceLSTMOptions},
      {BIDIRECTIONAL_SEQUENCE_LSTM, 48, 48, readBidirectionalLstm, Options::BidirectionalSequenceLSTMOptions},
      {RNN, 5, 5, readRnn, Options::RNNOptions},
      {UNIDIRECTIONAL_SEQUENCE_RNN, 5, 5, readSequenceRnn, Options::SequenceRNNOptions},
      {BIDIRECTIONAL_SEQUENCE_RNN, 12, 12, readBidirectionalRnn, Options::BidirectionalSequenceRNNOptions},
      {SVDF, 5, 5, readSvdf, Options::SVDFOptions},
      {GRU, 6, 6, readGru, Options::GRUOptions},
  };
}

}  // namespace ferry::tflite
