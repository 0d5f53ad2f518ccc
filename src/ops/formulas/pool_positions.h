#pragma once

#include "ops/formulas/expr.h"
#include "ops/pooling.h"

namespace ferry {

// For each window of a pool over x, whose channels are first, the flat position of its first largest element within
// that channel: int32 [batch, channels, windows...].
Expr positionsOfMaxima(const Expr& x, const Pool& pool);

}  // namespace ferry
