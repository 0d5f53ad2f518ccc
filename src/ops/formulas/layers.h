// Layers as PyTorch defines them and ONNX took them over, with the channels first.
#pragma once

#include "ops/attributes/window.h"
#include "ops/formulas/expr.h"

namespace ferry {

// NumPy's matmul. A vector counts as a row on the left and as a column on the right, and the result lacks that axis.
Expr matrixProduct(const Expr& x, const Expr& y);

// Our order of axes, from [out, in / groups, kernel...] and from [in, out / groups, kernel...].
Expr convWeights(const Expr& weights);
Expr convTransposeWeights(const Expr& weights, int64_t groups);

// For each element of the kernel in turn, the flat position within one channel that each window reads, or the size of
// a channel where it reads padding: int32 [kernel elements, windows...].
Expr windowPositions(Builder& b, const Shape& sizes, const Ints& kernel, const Window& window, bool roundsUp = false);

// From [batch, channels * kernel elements, windows] to an image with the spatial `sizes`. Adds each element to the
// place that it was taken from, and drops those that were padding.
Expr columnsToImage(const Expr& columns, const Shape& sizes, const Ints& kernel, const Window& window);

// For GridSample: each position in an image of `shape`, as (x, y, z, 1) from -1 to 1, times the matrices.
Expr affineGrid(const Expr& matrices, const Shape& shape, bool alignsCorners);

}  // namespace ferry
