// How far one tensor is from another, as a share of the second's size.
#pragma once

#include "ir/tensor.h"

namespace ferry {

enum class Measure : uint8_t {
  Largest,  // the largest difference over the largest magnitude: one wrong element shows
  L2,       // the L2 distance over the L2 norm: for models whose precision was reduced
};

// Infinite if the counts differ, or the places of NaNs and infinities. Quantized elements count as what they stand for.
double distance(const Tensor& actual, const Tensor& expected, Measure measure);

}  // namespace ferry
