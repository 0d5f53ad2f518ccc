// A Resize, one axis at a time, as gathers and weights. With static sizes these fold to constants.
#pragma once

#include "ops/resampling.h"
#include "ops/support/expr.h"

namespace ferry {

// For each index of the result along `axis`, the int32 index of the nearest element in an input of `size`.
Expr nearestIndices(Builder& b, const Resize& resize, int64_t axis, const Dim& size);

// The Keys kernel, for distances that are not negative.
Expr cubicWeight(const Expr& distance, double coefficient);

Expr resizedByGathers(const Expr& x, const Resize& resize);

}  // namespace ferry
