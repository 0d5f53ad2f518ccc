#include "ops/formulas/generators.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ops/formulas/segments.h"

namespace ferry {
namespace {

// Sizes are read saturated to int32. With a small start and step, that only touches a range too long to exist.
bool canReadApart(const Expr& start, const Expr& limit, const Expr& step) {
  const auto isWithin = [](const Value* number, int64_t largest) {
    const std::optional<Shape> known = knownSizes(number);
    return known && std::abs(static_cast<double>(known->at(0).valueOr(0))) <= static_cast<double>(largest);
  };
  if (start->dtype() != DType::Int64 || (knownSizes(start) && knownSizes(limit) && knownSizes(step))) return true;
  return isWithin(start, 1 << 24) && isWithin(step, 4);
}

// Exporters write a range that follows on from an earlier one as range(start, start + count).
Expr distance(const Expr& start, const Expr& limit) {
  const Node* sum = limit->producer();
  if (!sum || sum->op() != Binary{Binary::Add} || !std::ranges::contains(sum->inputs(), start)) return limit - start;
  return {start.builder(), sum->input(sum->input(0) == start ? 1 : 0)};
}

Dim lengthOf(const Expr& start, const Expr& limit, const Expr& step) {
  Builder& b = start.builder();
  if (step->constant() && step->constant()->uniformValue() == 0) invalid("its step is 0");
  if (!canReadApart(start, limit, step)) {
    const Expr span = distance(start, limit);
    return b.readSizes(
        step->constant() && step->constant()->uniformValue() == 1 ? span : -(-span).binary(Binary::FloorDiv, step))[0];
  }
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
