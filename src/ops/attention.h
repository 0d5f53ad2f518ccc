// What transformers are made of. Readers reach these through ops/formulas/attention.h.
#pragma once

#include "ir/op.h"

namespace ferry {

// Attention(queries, keys, values), each [batch, length, heads * size], and with neither a mask nor a scale. It is
// raised from its parts for the targets that have it.
struct Attention {
  static constexpr std::string_view name = "Attention";
  int64_t heads = 1;

  void fields(Fields& field) { field("heads", heads); }
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// GroupedAttention(queries, keys, values), each [batch, heads, length, size], perhaps with a bias for the scores that
// holds the masks and windows. Keys and values may have fewer heads, each shared by a run of queries.
struct GroupedAttention {
  static constexpr std::string_view name = "GroupedAttention";
  double scale = 1;
  double softcap = 0;             // if positive, scores become softcap * tanh(scores / softcap) before the bias
  bool transposesValues = false;  // they are [batch, heads, size, length]

  void fields(Fields& field);
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// Rotary(x, cos, sin) rotates pairs among the leading elements of x's last axis: neighbours if `interleaved`, otherwise
// the two halves. The tables have one element for each pair along their last axis, and broadcast to x's other axes.
struct Rotary {
  static constexpr std::string_view name = "Rotary";
  bool interleaved = false;

  void fields(Fields& field) { field("interleaved", interleaved); }
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
