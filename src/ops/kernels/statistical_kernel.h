// Kernels for Accuracy::Statistical, which stay in float32 where the ops' own go through float64.
#pragma once

#include "ir/op.h"

namespace ferry {

// Nothing unless there is such a kernel for the op and its operands.
std::optional<Tensor> runStatistically(const Op& op, Tensors inputs);

}  // namespace ferry
