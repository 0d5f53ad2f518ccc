// A calibrated model is a float graph whose tensors have scales. The runtime computes an op in int8 if it has such a
// kernel, and its operands and its result all have one.
#pragma once

#include "formats/mnn/read/reading.h"

namespace ferry::mnn {

// Respells the op, between Quantize and Dequantize nodes if it runs in int8.
Values respellWithScales(const Respelling& row, const Reading& n);

}  // namespace ferry::mnn
