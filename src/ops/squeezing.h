#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// Drops every axis whose size is 1 in this run. Where a dynamic size may be 1, the result's rank is unknown.
struct SqueezeAll {
  static constexpr std::string_view name = "SqueezeAll";
  static constexpr size_t moves = 1;

  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

// The same, as a Reshape where the shape settles which axes go.
Expr withoutUnitAxes(const Expr& x);

}  // namespace ferry
