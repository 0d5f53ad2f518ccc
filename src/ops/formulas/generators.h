// Tensors that several formats have an op to make.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// start, start + step, ... short of `limit`. The operands hold one element each.
Expr range(const Expr& start, const Expr& limit, const Expr& step);

// The matrices in the last two axes, with `diagonal` on their main diagonals.
Expr withDiagonal(const Expr& matrices, const Expr& diagonal);

// A tensor full of `background` but at `positions`: a scalar, a vector of indices, or rows of coordinates.
Expr densified(const Expr& positions, const Expr& values, const Expr& background, const Shape& shape);

}  // namespace ferry
