// Sliding and global pools.
#include "ops/pooling.h"

#include <algorithm>

#include "formats/onnx/read/windows.h"
#include "ops/formulas/indices.h"
#include "ops/formulas/pool_positions.h"
#include "ops/indexing.h"

namespace ferry::onnx {
namespace {

Pool poolOf(const Reading& n, Pool::Kind kind) {
  Pool pool{.kind = kind, .kernel = n.ints("kernel_shape")};
  pool.window = windowOf(n, n[0]->shape(), pool.kernel, /*isPool=*/true);
  pool.roundsUp = n.flag("ceil_mode") && (!isSame(autoPadOf(n)) || pool.window.isDilated());
  pool.countsPadding = n.flag("count_include_pad") && pool.window.isPadded();
  return pool;
}

// Of the first largest element in each window, within the whole flattened input.
Expr indicesOfMaxima(const Reading& n, const Pool& pool) {
  const Shape sizes = spatialSizes(Layout::ChannelsFirst, n[0]->shape());
  const Dim area = elementCount(sizes);
  Expr positions = positionsOfMaxima(n[0], pool);
  if (n.flag("storage_order")) {
    Ints reversed = sequence(0, std::ssize(sizes));
    std::ranges::reverse(reversed);
    const Expr columnMajor = iota(n.b, area).reshape(permuted(sizes, reversed)).transpose(reversed);
    positions = columnMajor.reshape({area}).apply(Gather(), {positions});
  }
  return withOwnOffsets(positions, {n[0]->dim(1) * area, area}).cast(DType::Int64);
}

Values maxPool(const Reading& n) {
  const Pool pool = poolOf(n, Pool::Max);
  return {n[0].apply(pool), n.gives(1) ? indicesOfMaxima(n, pool) : static_cast<Value*>(nullptr)};
}

Expr averagePool(const Reading& n) {
  const Pool pool = poolOf(n, Pool::Average);
  return withoutSkippedStart(n, n[0], pool.kernel, /*isPool=*/true).apply(pool);
}

// The indices count within the result, as in ONNX Runtime.
Expr maxUnpool(const Reading& n) {
  const Ints kernel = n.ints("kernel_shape");
  const Window window = windowOf(n, n[0]->shape(), kernel);
  Shape shape = n[0]->shape();
  for (size_t axis = 0; axis < kernel.size(); ++axis)
    shape[axis + 2] =
        (shape[axis + 2] - 1) * window.strides[axis] + kernel[axis] - window.padBefore[axis] - window.padAfter[axis];
  if (n.hasData(2)) shape = n.extents(2);
  const Expr zeros = filled(n.b, {elementCount(shape)}, 0, n[0]->element());
  return zeros.apply(ScatterNd(), {n[1].reshape({-1, 1}), n[0].reshape({-1})}).reshape(shape);
}

// The p-th root of what `sum` makes of the p-th powers.
Expr norm(const Reading& n, const std::function<Expr(const Expr&)>& sum) {
  const double p = n.opset < 2 ? n.real("p", 2) : static_cast<double>(n.integer("p", 2));
  if (p == 2) return sum(n[0].unary(Unary::Square)).unary(Unary::Sqrt);
  return sum(n[0].unary(Unary::Abs).binary(Binary::Pow, p)).binary(Binary::Pow, 1 / p);
}

Expr lpPool(const Reading& n) {
  Pool pool = poolOf(n, Pool::Average);
  const Expr input = withoutSkippedStart(n, n[0], pool.kernel, /*isPool=*/true);
  // With zeros for every element that a window reaches, all means have the same divisor.
  Shape before(2);
  Shape after(2);
  const Shape sizes = spatialSizes(Layout::ChannelsFirst, input->shape());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t kernel = pool.kernel[axis];
    const Dim lastStart = (pool.window.count(axis, sizes[axis], kernel, pool.roundsUp) - 1) * pool.window.strides[axis];
    before.push_back(pool.window.padding(axis, sizes[axis], kernel).first);
    after.push_back(max(lastStart + pool.window.reach(axis, kernel) - before.back() - sizes[axis], 0));
  }
  pool.window = {pool.window.strides, pool.window.dilations, Ints(sizes.size()), Ints(sizes.size())};
  pool.roundsUp = false;
  return norm(n.with({input}), [&](const Expr& x) { return x.pad(before, after).apply(pool) * product(pool.kernel); });
}

Expr globalPool(const Reading& n) { return n[0].reduce(n.variant<Reduce::Kind>(), sequence(2, n[0]->rank())); }

Expr globalLpPool(const Reading& n) {
  return norm(n, [&](const Expr& x) { return globalPool(n.with({x}, Reduce::Sum)); });
}

}  // namespace

Respellings poolingRespellings() {
  static const Respelling rows[] = {
      {"AveragePool", averagePool},
      {"GlobalAveragePool", globalPool, Reduce::Mean},
      {"GlobalLpPool", globalLpPool, Keep::Never},
      {"GlobalMaxPool", globalPool, Reduce::Max},
      {"LpPool", lpPool},
      {"MaxPool", maxPool},
      {"MaxUnpool", maxUnpool},
  };
  return rows;
}

}  // namespace ferry::onnx
