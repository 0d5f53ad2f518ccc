// Transposed convolution and pooling. They compute in float32 with the channels last, whatever their operands are.
#pragma once

#include "ops/convolution.h"
#include "ops/pooling.h"

namespace ferry {

// Each replaces `result`, which says what type is wanted.
void convolve(const ConvTranspose& conv, Tensors inputs, Tensor& result);
void pool(const Pool& pool, const Tensor& input, Tensor& result);

}  // namespace ferry
