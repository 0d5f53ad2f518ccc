// A Resize, one axis at a time, as gathers and weights. With static sizes these fold to constants.
#pragma once

#include "ops/formulas/expr.h"
#include "ops/resampling.h"

namespace ferry {

// For each index of the result along `axis`, where it lies in an input of `size`, as float32.
// `computed` is a scale that stands in for the op's.
Expr sourcePositions(Builder& b, const Resize& resize, int64_t axis, const Dim& size, Value* computed = nullptr);
// The int32 indices of the elements nearest to those.
Expr nearestIndices(Builder& b, const Resize& resize, int64_t axis, const Dim& size, Value* computed = nullptr);

// An index, of any type, clamped to an axis of `size`.
Expr withinAxis(const Expr& index, const Dim& size);
// For floats that hold whole numbers: 1 where they are zero, else 0.
Expr isZero(const Expr& whole);

// The Keys kernel, for distances that are not negative.
Expr cubicWeight(const Expr& distance, double coefficient);

Expr resizedByGathers(const Expr& x, const Resize& resize);
// The same with one scale for each of `axes` in a tensor. They also decide the result's sizes, rounded down.
Expr resizedByComputedScales(const Expr& x, Resize resize, const Ints& axes, const Expr& scales);

}  // namespace ferry
