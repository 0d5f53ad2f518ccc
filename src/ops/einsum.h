// Sums of products, written in Einstein's notation.
#pragma once

#include "ir/op.h"

namespace ferry {

// As in NumPy: "bij,bjk->bik", with an optional ellipsis and an optional result.
struct Einsum {
  static constexpr std::string_view name = "Einsum";
  std::string equation;

  void fields(Fields& field) { field("equation", equation); }
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
