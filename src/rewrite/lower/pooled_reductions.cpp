// For runtimes that have pools and matrix products, but no reductions.
#include "ops/formulas/expr.h"
#include "ops/linear.h"
#include "ops/pooling.h"
#include "rewrite/axes/regrouping.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

Values reduceByLayer(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Reduce& reduce = *node.as<Reduce>();
  const Expr x(b, node.input());
  const bool addsUp = reduce.kind == Reduce::Sum || reduce.kind == Reduce::Mean;
  if (x->dtype() != DType::Float32 || reduce.axes.empty() || (!addsUp && reduce.kind != Reduce::Max)) return {};
  const int64_t first = reduce.axes[0];
  const int64_t end = reduce.axes.back() + 1;
  if (reduce.axes != sequence(first, end)) return oneAxisFirst(b, node);

  const Dim before = elementCount(part(x->shape(), 0, first));
  const Shape reduced = part(x->shape(), first, end);
  const Dim after = elementCount(part(x->shape(), end, x->rank()));
  const Shape& shape = node.output()->shape();
  // Only a global pool needs no fixed window.
  if (reduce.kind == Reduce::Mean && reduced.size() == 2 && !isStatic(reduced))
    return {x.reshape({before, reduced[0], reduced[1], after}).reduce(Reduce::Mean, {1, 2}).reshape(shape)};
  const int64_t count = elementCount(reduced).value();
  if (addsUp && after == 1) {
    const Expr sums = x.reshape({before, count}).apply(Dense(), {filled(b, {1, count}, 1)}).reshape(shape);
    return {reduce.kind == Reduce::Mean ? sums / count : sums};
  }
  const Expr image = x.reshape({before, count, 1, after});
  if (reduce.kind == Reduce::Sum)
    return {filled(b, {1, count}, 1).apply(MatMul(), {image.squeeze({2})}).reshape(shape)};
  const Pool pool{addsUp ? Pool::Average : Pool::Max, Layout::ChannelsLast, {count, 1}, Window::plain(2)};
  return {image.apply(pool).reshape(shape)};
}

}  // namespace

std::vector<Lowering> pooledReductionsLowerings() {
  return {{"reduce-by-layer", &kindOf<Reduce>, Limit::Op, reduceByLayer}};
}

}  // namespace ferry
