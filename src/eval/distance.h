// How far one tensor is from another, as a share of the second's size.
#pragma once

#include "ir/tensor.h"

namespace ferry {

enum class Measure : uint8_t {
  Largest,  // the largest difference over the largest magnitude: one wrong element shows
  L2,       // the L2 distance over the L2 norm: for models whose precision was reduced
};

// No tensor counts as smaller than this, so that noise around an expected zero is no error.
constexpr double negligibleSize = 1e-3;

// Infinite if the counts differ, or the places of NaNs and infinities. Quantized elements count as what they stand for.
double distance(const Tensor& actual, const Tensor& expected, Measure measure, double smallestSize = negligibleSize);

// Of the angle between them, over the elements that are finite in both. 1 if both are zero, and 0 if one is.
double cosine(const Tensor& actual, const Tensor& expected);

}  // namespace ferry
