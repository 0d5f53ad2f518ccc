#include "ops/formulas/generators.h"

#include "base/error.h"
#include "ops/formulas/segments.h"

namespace ferry {
namespace {

Dim lengthOf(const Expr& start, const Expr& limit, const Expr& step) {
  Builder& b = start.builder();
  if (step->constant() && step->constant()->uniformValue() == 0) invalid("its step is 0");
  if (isInteger(start->dtype())) return ceilDiv(b.readSizes(limit)[0] - b.readSizes(start)[0], b.readSizes(step)[0]);
  return b.readSizes(((limit - start) / step).unary(Unary::Ceil).cast(DType::Int32))[0];
}

}  // namespace

Expr range(const Expr& start, const Expr& limit, const Expr& step) {
  const Expr first = start.reshape({});
  const Expr stride = step.reshape({});
  const DType dtype = first->dtype();
  const Dim count = max(lengthOf(first, limit.reshape({}), stride), 0);
  return iota(first.builder(), count, dtype == DType::Int64 ? dtype : DType::Int32).cast(dtype) * stride + first;
}

Expr withDiagonal(const Expr& matrices, const Expr& diagonal) {
  const Dim& rows = matrices->dim(-2);
  const Shape none(diagonal->rank());
  const Expr column = diagonal.pad(none, joined(part(none, 1, diagonal->rank()), {rows - diagonal->dim(-1)}));
  return bandMask(matrices.builder(), rows, matrices->dim(-1), 0, 0).select(column.unsqueeze({-1}), matrices);
}

Expr densified(const Expr& positions, const Expr& values, const Expr& background, const Shape& shape) {
  const Dim count = positions->rank() == 0 ? 1 : positions->dim(0);
  return background.broadcast(shape).apply(ScatterNd(),
                                           {positions.reshape({count, std::ssize(shape)}), values.broadcast({count})});
}

}  // namespace ferry
