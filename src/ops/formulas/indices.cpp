#include "ops/formulas/indices.h"

namespace ferry {

Expr unwrapped(const Expr& indices, const Shape& sizes) {
  Builder& b = indices.builder();
  const DType dtype = indices->dtype();
  const Expr size = sizes.size() == 1 ? sizeScalar(b, sizes[0], dtype) : Expr(b, b.sizes(sizes, dtype));
  return indices + indices.binary(Binary::Less, 0.0).cast(dtype) * size;
}

Shape stridesOf(const Shape& shape) {
  Shape strides;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    strides.push_back(elementCount(part(shape, axis + 1, std::ssize(shape))));
  return strides;
}

Expr withOwnOffsets(const Expr& positions, const Shape& strides) {
  Builder& b = positions.builder();
  Expr offsets = positions.like(0);
  for (int64_t axis = 0; axis < std::ssize(strides); ++axis) {
    if (strides[axis] == 0 || positions->dim(axis) == 1) continue;
    const Expr steps = iota(b, positions->dim(axis)) * sizeScalar(b, strides[axis], DType::Int32);
    offsets = steps.alongAxis(axis, positions->rank()) + offsets;
  }
  return positions + offsets;
}

Expr flatPositions(const Expr& coordinates, const Shape& shape, bool wraps) {
  Builder& b = coordinates.builder();
  const Expr narrow = coordinates.cast(DType::Int32);
  const Expr forwards = wraps ? unwrapped(narrow, shape) : narrow;
  const Shape strides = stridesOf(shape);
  Expr positions = filled(b, {}, 0, DType::Int32);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    positions = forwards.narrow(-1, axis, 1) * sizeScalar(b, strides[axis], DType::Int32) + positions;
  return positions.squeeze({-1});
}

}  // namespace ferry
