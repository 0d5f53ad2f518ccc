#include "ops/formulas/segments.h"

#include "base/error.h"

namespace ferry {

Expr combineSegments(const Expr& x, const Expr& ids, const Dim& count, Combine combine) {
  Builder& b = x.builder();
  const Dim parts = elementCount(ids->shape());
  const Shape row = part(x->shape(), ids->rank(), x->rank());
  const double neutral = combine == Combine::Min   ? highestOf(x->dtype())
                         : combine == Combine::Max ? lowestOf(x->dtype())
                                                   : (combine == Combine::Mul ? 1 : 0);
  // One more row takes what is dropped.
  const Expr positions = ids.reshape({parts, 1});
  const Expr spare = sizeScalar(b, count, ids->dtype());
  const Expr kept = positions.binary(Binary::Less, 0.0).select(spare, positions.binary(Binary::Min, spare));
  return filled(b, joined({count + 1}, row), neutral, x->element())
      .apply(ScatterNd{combine}, {kept, x.reshape(joined({parts}, row))})
      .narrow(0, 0, count);
}

Dim segmentCount(const Expr& ids) {
  const Expr last = ids.pad({1}, {0}, Pad::Mode::Constant, ids.like(-1)).reduce(Reduce::Max, {0});
  return max(ids.builder().readSizes(last).at(0) + 1, 0);
}

Expr reverseSequence(const Expr& x, const Expr& lengths, int64_t stepAxis, int64_t batchAxis) {
  stepAxis = resolveAxis(stepAxis, x->rank());
  batchAxis = resolveAxis(batchAxis, x->rank());
  if (stepAxis == batchAxis) invalid("its steps and its batch are both axis ", stepAxis);
  Ints order{batchAxis, stepAxis};
  for (int64_t axis = 0; axis < x->rank(); ++axis)
    if (!contains(order, axis)) order.push_back(axis);
  const Expr steps = iota(x.builder(), x->dim(stepAxis)).unsqueeze({0});
  const Expr ends = lengths.cast(DType::Int32).unsqueeze({1});
  const Expr sources = steps.binary(Binary::Less, ends).select(ends - 1 - steps, steps);
  return x.transpose(order).apply(Gather{.axis = 1, .batchAxes = 1}, {sources}).transpose(inverse(order));
}

Expr bandMask(Builder& b, const Dim& rows, const Dim& columns, const Dim& below, const Dim& above) {
  const Expr diagonal = iota(b, columns).unsqueeze({0}) - iota(b, rows).unsqueeze({1});
  const Expr isLowEnough = diagonal.binary(Binary::LessEqual, sizeScalar(b, above, DType::Int32));
  if (provablyAtMost(rows, below)) return isLowEnough;
  return isLowEnough.binary(Binary::And, diagonal.binary(Binary::GreaterEqual, sizeScalar(b, -below, DType::Int32)));
}

}  // namespace ferry
