// Division of int64 for runtimes that can only add and multiply it.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// Truncated or floored, and exact for all operands. A smaller `largestQuotient` saves steps.
Expr longQuotient(const Expr& x, const Expr& y, bool floors, double largestQuotient);

}  // namespace ferry
