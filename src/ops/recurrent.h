// LSTM, GRU and the plain recurrent layer, with ONNX's meaning.
#pragma once

#include "ops/attributes/clamp.h"

namespace ferry {

// The operands by name. All but the first three may be null.
struct RecurrentOperands {
  Value* x = nullptr;                 // [steps, batch, features]
  Value* weights = nullptr;           // [directions, gates * size, features]
  Value* recurrentWeights = nullptr;  // [directions, gates * size, size]
  Value* bias = nullptr;              // [directions, 2 * gates * size]: that of the weights, then the recurrent one
  Value* lengths = nullptr;           // int32 [batch]
  Value* hidden = nullptr;            // [directions, batch, size]
  Value* cell = nullptr;              // the same; only for an LSTM
  Value* peepholes = nullptr;         // [directions, 3 * size] for the input, output and forget gates of an LSTM
};

// The gates are in the order input, output, forget, cell for an LSTM, and update, reset, hidden for a GRU.
// Gives every hidden state [steps, directions, batch, size], which is zero past a sequence's length, then the last
// one [directions, batch, size] and, for an LSTM, the last cell state.
struct Recurrent {
  enum Kind : uint8_t { Lstm, Gru, Rnn };
  enum class Direction : uint8_t { Forward, Reverse, Both };
  // clang-format off
  enum Function : uint8_t {
    Sigmoid, Tanh, Relu, Affine, LeakyRelu, ThresholdedRelu, ScaledTanh, HardSigmoid, Elu, Softsign, Softplus,
  };
  // clang-format on
  static constexpr std::string_view name = "Recurrent";
  Kind kind;
  Direction direction = Direction::Forward;
  // For each direction: the Function of the gates, the candidate and the output for an LSTM, the first two for a GRU,
  // and one for an RNN. None means Sigmoid for gates and Tanh otherwise.
  Ints functions;
  std::vector<double> alphas;  // one for each of `functions`, used or not
  std::vector<double> betas;
  double clip = Clamp::unbounded;  // bounds the argument of the gates' and the candidate's functions
  bool couplesGates = false;       // an LSTM's forget gate is 1 - its input gate
  bool linearBeforeReset = false;  // a GRU's reset gate scales the recurrent product instead of the state
  Ints present;                    // which members of RecurrentOperands the node has, by position; see addTo

  // Adds this op for the operands that are given.
  Values addTo(Builder& b, const RecurrentOperands& operands) const;
  RecurrentOperands operandsOf(const Values& inputs) const;
  // Whether it has the usual functions, and no clip, coupled gates, lengths or peepholes.
  bool isPlain(const RecurrentOperands& operands) const {
    return functions.empty() && clip == Clamp::unbounded && !couplesGates && !operands.lengths && !operands.peepholes;
  }
  int64_t directionCount() const { return direction == Direction::Both ? 2 : 1; }
  int64_t gateCount() const;
  // In simpler ops: as straight-line code for a fixed number of steps up to `mostUnrolled`, otherwise as a loop.
  Values stepByStep(Builder& b, const Values& inputs, int64_t mostUnrolled) const;

  std::string_view label() const;  // "LSTM", "GRU", "RNN"
  void fields(Fields& field);
  Types infer(Operands operands) const;
  Values decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
