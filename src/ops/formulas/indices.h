// Arithmetic on tensors of indices, which turns one way of indexing into another. Positions are int32.
#pragma once

#include "ops/formulas/expr.h"
#include "ops/indexing.h"

namespace ferry {

// Indices that count from the end, as ones that count from the start. `sizes` holds one size for all of them, or one
// for each index of their last axis.
Expr unwrapped(const Expr& indices, const Shape& sizes);

// The distance between neighbours along each axis of a dense tensor.
Shape stridesOf(const Shape& shape);

// Adds to each position its own index along each of the leading axes, times that axis's stride. A stride may be 0.
Expr withOwnOffsets(const Expr& positions, const Shape& strides);

// Rows of coordinates in the last axis, as positions in a flattened tensor of `shape`. The result lacks that axis.
Expr flatPositions(const Expr& coordinates, const Shape& shape, bool wraps);

}  // namespace ferry
