// The roundings of the 16-bit floats, for runtimes that lack the types. Both take and give float32.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

Expr roundedToBFloat16(const Expr& x);
Expr roundedToHalf(const Expr& x);

}  // namespace ferry
