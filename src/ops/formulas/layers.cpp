#include "ops/formulas/layers.h"

#include "base/error.h"
#include "ops/indexing.h"
#include "ops/linear.h"

namespace ferry {

Expr matrixProduct(const Expr& x, const Expr& y) {
  const bool isRow = x->rank() == 1;
  const bool isColumn = y->rank() == 1;
  Expr result = (isRow ? x.unsqueeze({0}) : x).apply(MatMul(), {isColumn ? y.unsqueeze({1}) : y});
  if (isRow) result = result.squeeze({-2});
  return isColumn ? result.squeeze({-1}) : result;
}

Expr convWeights(const Expr& weights) {
  if (weights->rank() < 3) invalid("its weights have the shape ", weights->shape());
  return weights.transpose(layoutChange(Layout::ChannelsFirst, Layout::ChannelsLast, weights->rank()));
}

Expr convTransposeWeights(const Expr& weights, int64_t groups) {
  const int64_t rank = weights->rank();
  if (rank < 3 || groups < 1) invalid("it has ", groups, " groups and weights of shape ", weights->shape());
  if (groups == 1) return weights.transpose(movingAxis(rank, 0, rank - 1));
  const Dim inputs = floorDiv(weights->dim(0), groups);
  const Shape kernel = part(weights->shape(), 2, rank);
  return weights.reshape(joined({groups, inputs, weights->dim(1)}, kernel))
      .transpose(movingAxis(rank + 1, 1, rank))
      .reshape(joined(joined({weights->dim(1) * groups}, kernel), {inputs}));
}

Expr windowPositions(Builder& b, const Shape& sizes, const Ints& kernel, const Window& window, bool roundsUp) {
  const auto rank = std::ssize(kernel);
  const auto size = [&](const Dim& dim) { return sizeScalar(b, dim, DType::Int32); };
  Expr positions = size(0);
  Expr isInside = filled(b, {}, 1, DType::Bool);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Expr taps = iota(b, kernel[axis]).alongAxis(axis, 2 * rank) * window.dilations[axis];
    const Expr starts = iota(b, window.count(axis, sizes[axis], kernel[axis], roundsUp)) * window.strides[axis];
    const Expr index =
        taps + starts.alongAxis(rank + axis, 2 * rank) - size(window.padding(axis, sizes[axis], kernel[axis]).first);
    isInside = isInside.binary(Binary::And, index.binary(Binary::GreaterEqual, 0.0))
                   .binary(Binary::And, index.binary(Binary::Less, size(sizes[axis])));
    positions = positions * size(sizes[axis]) + index;
  }
  positions = isInside.select(positions, size(elementCount(sizes)));
  return positions.reshape(joined({product(kernel)}, part(positions->shape(), rank, 2 * rank)));
}

Expr columnsToImage(const Expr& columns, const Shape& sizes, const Ints& kernel, const Window& window) {
  Builder& b = columns.builder();
  if (sizes.size() != kernel.size() || kernel.empty())
    invalid("its block ", kernel, " does not suit the image ", sizes);
  const Expr positions = windowPositions(b, sizes, kernel, window).reshape({-1, 1});
  const Dim channels = floorDiv(columns->dim(1), product(kernel));
  const Dim planes = columns->dim(0) * channels;
  const Expr updates = columns.reshape({planes, positions->dim(0)}).transpose({1, 0});
  const Dim area = elementCount(sizes);
  const Expr sums =
      filled(b, {area + 1, planes}, 0, columns->element()).apply(ScatterNd{Combine::Add}, {positions, updates});
  return sums.narrow(0, 0, area).transpose({1, 0}).reshape(joined({columns->dim(0), channels}, sizes));
}

Expr affineGrid(const Expr& matrices, const Shape& shape, bool alignsCorners) {
  Builder& b = matrices.builder();
  const Shape sizes = spatialSizes(Layout::ChannelsFirst, shape);
  const DType dtype = matrices->dtype();
  Values coordinates{filled(b, sizes, 1, dtype)};
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    const Expr twice = iota(b, sizes[axis]).cast(dtype) * 2;
    const Expr along = alignsCorners ? twice / sizeScalar(b, max(sizes[axis] - 1, 1), dtype)
                                     : (twice + 1) / sizeScalar(b, sizes[axis], dtype);
    coordinates.insert(coordinates.begin(), (along - 1).alongAxis(axis, std::ssize(sizes)).broadcast(sizes));
  }
  const Expr positions = stack(b, coordinates, -1).reshape({elementCount(sizes), std::ssize(coordinates)});
  const Expr grid = matrixProduct(positions, matrices.transpose({0, 2, 1}));
  return grid.reshape(joined(joined({matrices->dim(0)}, sizes), {std::ssize(sizes)}));
}

}  // namespace ferry
