// Seeded values that are the same on every host.
#pragma once

#include "ir/tensor.h"

namespace ferry {

// Uniform in [low, high); integers are floored, and quantized elements stand for such real numbers.
Tensor noise(const Element& element, const Ints& shape, double low, double high, uint64_t seed);

}  // namespace ferry
