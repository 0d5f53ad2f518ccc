// Attention whole, for the targets that have it. Readers spell theirs with ops/formulas/attention.h.
#pragma once

#include "ir/op.h"

namespace ferry {

// Attention(queries, keys, values), each [batch, length, heads * size], and with neither a mask nor a scale.
struct Attention {
  static constexpr std::string_view name = "Attention";
  int64_t heads = 1;

  void fields(Fields& field) { field("heads", heads); }
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
