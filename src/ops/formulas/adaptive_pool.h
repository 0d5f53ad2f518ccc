// PyTorch's adaptive pools, whose windows follow from the sizes of the result.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// Pools the last axes to `wanted`, by their maximum or their mean. Before them come the channels, and perhaps a batch.
Expr pooledTo(const Expr& x, Reduce::Kind kind, const Shape& wanted);

}  // namespace ferry
