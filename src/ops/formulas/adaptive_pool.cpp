#include "ops/formulas/adaptive_pool.h"

#include "ops/indexing.h"
#include "ops/pooling.h"

namespace ferry {
namespace {

// Window i runs from floor(i * size / count) to ceil((i + 1) * size / count). Shorter ones repeat their last element.
Expr poolAlong(const Expr& x, Reduce::Kind kind, int64_t axis, const Dim& count) {
  Builder& b = x.builder();
  const Dim size = x->dim(axis);
  const auto number = [&](const Dim& dim) { return sizeScalar(b, dim, DType::Int32); };
  const Expr scaled = iota(b, count) * number(size);
  const Expr last = (scaled + number(size - 1)) / number(count);
  const Expr taps = scaled / number(count) + iota(b, ceilDiv(size, count) + 1).unsqueeze({1});
  const Expr windows = x.apply(Gather{axis}, {taps.binary(Binary::Min, last)});
  if (kind == Reduce::Max) return windows.reduce(kind, {axis}, false);
  const Expr counted = taps.binary(Binary::LessEqual, last).cast(x->dtype());
  const Expr weights = counted / counted.reduce(Reduce::Sum, {0});
  return (windows * weights.unsqueeze(sequence(2, x->rank() - axis + 1))).reduce(Reduce::Sum, {axis}, false);
}

}  // namespace

Expr pooledTo(const Expr& x, Reduce::Kind kind, const Shape& wanted) {
  const int64_t count = std::ssize(wanted);
  const int64_t first = x->rank() - count;
  const Shape sizes = part(x->shape(), first, x->rank());
  if (wanted == Shape(count, 1)) return x.reduce(kind, sequence(first, x->rank()));

  // An ordinary pool takes the axes that divide evenly.
  Pool even{.kind = kind == Reduce::Max ? Pool::Max : Pool::Average, .window = Window::plain(count)};
  for (int64_t i = 0; i < count; ++i)
    even.kernel.push_back(floorMod(sizes[i], wanted[i]) == 0 ? floorDiv(sizes[i], wanted[i]).valueOr(1) : 1);
  even.window.strides = even.kernel;
  Expr y = x;
  if (!allEqual(even.kernel, 1)) y = first == 2 ? x.apply(even) : x.unsqueeze({0}).apply(even).squeeze({0});
  for (int64_t i = 0; i < count; ++i)
    if (y->dim(first + i) != wanted[i])
      y = wanted[i] == 1 ? y.reduce(kind, {first + i}) : poolAlong(y, kind, first + i, wanted[i]);
  return y;
}

}  // namespace ferry
