// Layers of streaming models that runtimes compute in one kernel, with integer arithmetic of its own.
// Each takes x, then its states, then its weights, and gives y, then the next states.
#pragma once

#include <array>

#include "ops/attributes/clamp.h"

namespace ferry {

// x is [batch, steps, features], or steps first if `timeMajor`; the hidden state is [batch, outputs] and the cell
// state [batch, cells]. Unlike Recurrent it keeps each gate's weights apart, so that they can have their own scales.
struct FusedLstm {
  // Where each group of weights starts. A group runs over the input, forget, cell and output gates; there is no
  // peephole for the cell gate. Without the input gate's weights, that gate is 1 - the forget gate.
  enum Slot : uint8_t {
    InputWeights = 0,      // [cells, features]
    RecurrentWeights = 4,  // [cells, outputs], or the diagonal alone
    Peepholes = 8,
    Biases = 11,
    Projection = 15,  // [outputs, cells]
    ProjectionBias = 16,
    NormScales = 17,  // of a layer norm before each gate's bias
    SlotCount = 21,
  };
  static constexpr std::string_view name = "FusedLstm";
  Ints present;  // the slots of the operands after the states
  bool timeMajor = false;
  bool squashes = true;  // the candidate and the output go through tanh, or else are clipped to `range`
  Clamp range;
  double cellClip = Clamp::unbounded;
  double projectionClip = Clamp::unbounded;
  // What an integer kernel holds the four gates' sums in, and the hidden state before its projection.
  std::array<Element, 5> intermediates;

  // One entry for each slot, null where the node has none.
  Values weightsAmong(const Values& inputs) const;

  void fields(Fields& field);
  Types infer(Operands operands) const;
  Values decompose(Builder& b, const Values& inputs) const;
};

// Svdf(x[batch, features], memory[batch, filters * length], featureWeights[filters, features],
// timeWeights[filters, length]), perhaps with bias[filters / rank]. Each filter remembers its last `length` responses
// and weighs them over time; `rank` neighbours add up to one output.
struct Svdf {
  static constexpr std::string_view name = "Svdf";
  int64_t rank = 1;

  void fields(Fields& field) { field("rank", rank); }
  Types infer(Operands operands) const;
  Values decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
