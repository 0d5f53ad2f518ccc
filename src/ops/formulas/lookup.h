// Tables of known keys and values: label encoders, hash tables and vocabularies of numbers.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// For each element of x, the value of the first key that equals it, or else `fallback`, which holds one element.
// `keys` and `values` are vectors of one length, and the keys have x's type. A key of NaN matches NaN.
Expr lookUp(const Expr& x, const Tensor& keys, const Expr& values, const Expr& fallback);

}  // namespace ferry
