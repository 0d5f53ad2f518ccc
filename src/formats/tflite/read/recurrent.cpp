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

template <class Options>
FusedLstm lstmOf(const Options& options, bool timeMajor) {
  FusedLstm lstm{.timeMajor = timeMajor, .squashes = options.fused_activation_function() == Activation::TANH};
  const std::optional<Clamp> range = clampOf(options.fused_activation_function());
  if (!lstm.squashes && !range) unsupported("we do not know its activation");
  lstm.range = range.value_or(Clamp());
  if (options.cell_clip() > 0) lstm.cellClip = options.cell_clip();
  if (options.proj_clip() > 0) lstm.projectionClip = options.proj_clip();
  return lstm;
}

// `skipped` inputs lie between x and the first slot. States may have any shape that holds their elements.
Values addLstm(const Reading& op, FusedLstm lstm, const Expr& x, size_t hiddenInput, size_t slotCount,
               size_t skipped = 0) {
  const Shape state{x->dim(lstm.timeMajor ? 1 : 0), -1};
  Values operands{x, op[hiddenInput].reshape(state), op[hiddenInput + 1].reshape(state)};
  for (size_t slot = 0; slot < slotCount; ++slot) {
    Value* weights = op.optional(lstmInputOf(slot) + skipped);
    if (!weights) continue;
    lstm.present.push_back(static_cast<int64_t>(slot));
    operands.push_back(x->isQuantized() ? weights : asSymmetric({op.b, weights}));
  }
  const auto& intermediates = itemsOf(op.table->intermediates());
  for (size_t i = 0; x->isQuantized() && intermediates.size() == lstm.intermediates.size() && i < intermediates.size();
       ++i)
    lstm.intermediates.at(i) = op.file->typeOf(*itemAt(op.graph->tensors(), intermediates[i], "tensor")).element;
  Values results = op.b.addAll(lstm, operands);
  for (const size_t i : {0, 1}) results[i + 1] = Expr(op.b, results[i + 1]).reshape(op[hiddenInput + i]->shape());
  return results;
}

Values readLstm(const Reading& op) {
  const auto& options = op.options<schema::LSTMOptions>();
  if (options.kernel_type() != 0) return passThrough(op);
  Values results = addLstm(op, lstmOf(options, true), op[0].unsqueeze({0}), lstmHiddenInput, FusedLstm::SlotCount);
  results[0] = Expr(op.b, results[0]).squeeze({0});
  return results;
}

Values readSequenceLstm(const Reading& op) {
  const auto& options = op.options<schema::UnidirectionalSequenceLSTMOptions>();
  return addLstm(op, lstmOf(options, options.time_major()), op[0], lstmHiddenInput, FusedLstm::SlotCount);
}

// From each direction's sequence and states. The backward one has run over the reversed input.
Values bothDirections(const Reading& op, const Values& forward, const Values& backward, bool timeMajor, bool merges) {
  Values results{forward[0], Expr(op.b, backward[0]).reverse({timeMajor ? 0 : 1})};
  if (merges) results = {concat(op.b, results, 2)};
  for (const Values* direction : {&forward, &backward})
    results.insert(results.end(), direction->begin() + 1, direction->end());
  return results;
}

// An auxiliary input without weights of its own is the backward direction's input.
Expr backwardInput(const Reading& op, size_t auxiliary, bool timeMajor) {
  for (size_t i = auxiliary + 1; i < op.inputs().size(); ++i)
    if (op.optional(i)) unsupported("it has weights for an auxiliary input");
  return op[op.optional(auxiliary) ? auxiliary : 0].reverse({timeMajor ? 0 : 1});
}

Values readBidirectionalLstm(const Reading& op) {
  const auto& options = op.options<schema::BidirectionalSequenceLSTMOptions>();
  const FusedLstm lstm = lstmOf(options, options.time_major());
  constexpr size_t slots = FusedLstm::NormScales;
  const Values forward = addLstm(op, lstm, op[0], bidirectionalStates, slots);
  const Values backward = addLstm(op, lstm, backwardInput(op, bidirectionalAuxiliary, lstm.timeMajor),
                                  bidirectionalStates + 2, slots, slots);
  return bothDirections(op, forward, backward, lstm.timeMajor, options.merge_outputs());
}

Expr realsAt(const Reading& op, size_t index) {
  return op[index]->isQuantized() ? Expr(op.b, asSymmetric(op[index])).apply(Dequantize()) : op[index];
}

// Gives the sequence and the last state.
Values addRnn(const Reading& op, const Expr& x, size_t first, Activation activation, bool timeMajor) {
  const Ints order = timeMajor ? Ints{0, 1, 2} : Ints{1, 0, 2};
  Recurrent rnn{Recurrent::Rnn};
  if (activation != Activation::TANH && activation != Activation::RELU && activation != Activation::NONE)
    unsupported("its activation is ", schema::EnumNameActivation(activation));
  if (activation != Activation::TANH) {
    rnn.functions = {activation == Activation::RELU ? Recurrent::Relu : Recurrent::Affine};
    rnn.alphas = {1};
    rnn.betas = {0};
  }
  const Expr bias = op[first + 2];
  const Values results = rnn.addTo(op.b, {.x = x.transpose(order),
                                          .weights = realsAt(op, first).unsqueeze({0}),
                                          .recurrentWeights = realsAt(op, first + 1).unsqueeze({0}),
                                          .bias = bias.pad({0}, {bias->dim(0)}).unsqueeze({0}),
                                          .hidden = op[first + 3].unsqueeze({0})});
  return {Expr(op.b, results[0]).squeeze({1}).transpose(order), Expr(op.b, results[1]).squeeze({0})};
}

Values readRnn(const Reading& op) {
  Value* state =
      addRnn(op, op[0].unsqueeze({0}), 1, op.options<schema::RNNOptions>().fused_activation_function(), true)[1];
  return {state, state};
}

Values readSequenceRnn(const Reading& op) {
  const auto& options = op.options<schema::SequenceRNNOptions>();
  return addRnn(op, op[0], 1, options.fused_activation_function(), options.time_major());
}

Values readBidirectionalRnn(const Reading& op) {
  const auto& options = op.options<schema::BidirectionalSequenceRNNOptions>();
  const Activation activation = options.fused_activation_function();
  const bool timeMajor = options.time_major();
  const Values forward = addRnn(op, op[0], 1, activation, timeMajor);
  const Values backward =
      addRnn(op, backwardInput(op, 1 + (2 * rnnInputs), timeMajor), 1 + rnnInputs, activation, timeMajor);
  return bothDirections(op, forward, backward, timeMajor, options.merge_outputs());
}

Values readSvdf(const Reading& op) {
  const auto& options = op.options<schema::SVDFOptions>();
  const bool isInteger = op[0]->isQuantized();
  Values operands{op[0], op[4], isInteger ? op[1] : asSymmetric(op[1]), isInteger ? op[2] : asSymmetric(op[2])};
  if (op.optional(3)) operands.push_back(op[3]);
  Values results = op.b.addAll(Svdf{options.rank()}, operands);
  // The integer kernel applies no activation.
  const Expr y(op.b, results[0]);
  const Activation activation = options.fused_activation_function();
  if (!isInteger) results[0] = activation == Activation::TANH ? y.unary(Unary::Tanh) : activated(y, activation);
  return results;
}

// Circle's: x, the recurrent weights and their bias, the input's weights and their bias, and the first state.
// ONE's kernels run over the first axis of a single sequence and give the last state, whatever the options say.
Values readGru(const Reading& op) {
  const auto& options = op.options<schema::GRUOptions>();
  if (options.return_sequences() || options.fused_activation_function() != Activation::NONE || op[0]->dim(1) != 1 ||
      op[0]->isQuantized())
    return passThrough(op);
  const auto biasAt = [&](size_t index) -> Value* {
    return op.optional(index) ? op[index].reshape({1, -1}) : filled(op.b, {1, op[1]->dim(0)}, 0);
  };
  const Values results = Recurrent{.kind = Recurrent::Gru, .linearBeforeReset = true}.addTo(
      op.b, {.x = op[0],
             .weights = realsAt(op, 3).unsqueeze({0}),
             .recurrentWeights = realsAt(op, 1).unsqueeze({0}),
             .bias = concat(op.b, {biasAt(4), biasAt(2)}, 1),
             .hidden = op[5].reshape({1, 1, -1})});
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
      {LSTM, 5, 24, readLstm},
      {UNIDIRECTIONAL_SEQUENCE_LSTM, 20, 24, readSequenceLstm},
      {BIDIRECTIONAL_SEQUENCE_LSTM, 48, 48, readBidirectionalLstm},
      {RNN, 5, 5, readRnn},
      {UNIDIRECTIONAL_SEQUENCE_RNN, 5, 5, readSequenceRnn},
      {BIDIRECTIONAL_SEQUENCE_RNN, 12, 12, readBidirectionalRnn},
      {SVDF, 5, 5, readSvdf},
      {GRU, 6, 6, readGru},
  };
}

}  // namespace ferry::tflite
