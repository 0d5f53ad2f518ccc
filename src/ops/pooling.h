// Sliding-window pools. A global pool is a Reduce.
#pragma once

#include "ops/attributes/clamp.h"
#include "ops/attributes/window.h"

namespace ferry {

struct Pool {
  enum Kind : uint8_t { Max, Average };
  static constexpr std::string_view name = "Pool";
  Kind kind;
  Layout layout = Layout::ChannelsFirst;
  Ints kernel;
  Window window;
  // Keeps a last window that runs past the padding, provided that it starts within the input or the padding before it.
  bool roundsUp = false;
  // An average divides by the window's share of the padded input, instead of its share of the input.
  bool countsPadding = false;
  Clamp activation;

  std::string_view label() const { return kind == Max ? "MaxPool" : "AveragePool"; }
  void fields(Fields& field);
  Traits traits() const { return {.onlyCompares = kind == Max}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

}  // namespace ferry
