// What the two halves of Dim's implementation share.
#pragma once

#include <limits>

#include "ir/dim.h"

namespace ferry {

// Products of sums grow exponentially; no real model comes near this.
constexpr int maximumComplexity = 4096;

// An expression as given. The operands must be in normal form and order already.
Dim unsimplified(Dim::Form form, Shape operands);

inline int64_t saturated(bool negative) {
  return negative ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

inline int64_t saturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? saturated(a < 0) : sum;
}

inline int64_t saturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? saturated((a < 0) != (b < 0)) : product;
}

// For b > 0.
inline int64_t floorDivide(int64_t a, int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }

}  // namespace ferry
