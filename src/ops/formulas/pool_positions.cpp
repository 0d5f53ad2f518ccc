#include "ops/formulas/pool_positions.h"

#include "ops/formulas/layers.h"
#include "ops/indexing.h"

namespace ferry {

Expr positionsOfMaxima(const Expr& x, const Pool& pool) {
  const Shape sizes = spatialSizes(Layout::ChannelsFirst, x->shape());
  const Expr taps = windowPositions(x.builder(), sizes, pool.kernel, pool.window, pool.roundsUp);
  const Expr table = taps.reshape({taps->dim(0), -1});
  const Expr planes =
      (isFloat(x->dtype()) ? x : x.cast(DType::Float32)).reshape({x->dim(0) * x->dim(1), elementCount(sizes)});
  const Expr padded = planes.pad({0, 0}, {0, 1}, Pad::Mode::Constant, planes.like(-Clamp::unbounded));
  const Expr best = padded.apply(Gather{1}, {table}).apply(ArgReduce{ArgReduce::Max, 1, DType::Int32});
  return table.apply(GatherElements(), {best})
      .reshape(joined(part(x->shape(), 0, 2), part(taps->shape(), 1, taps->rank())));
}

}  // namespace ferry
