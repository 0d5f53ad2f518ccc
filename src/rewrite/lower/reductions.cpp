// For runtimes that rank in one direction only, or lack a kernel that ranks or accumulates.
#include <algorithm>

#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// The same elements in the opposite order of size, also at the ends of an integer type.
Expr mirrored(const Expr& x) { return x.unary(isFloat(x->dtype()) ? Unary::Neg : Unary::BitNot); }

Values smallestAsLargest(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const TopK& top = *node.as<TopK>();
  if (top.largest) return {};
  const Values results = b.addAll(TopK{top.axis, top.count}, {mirrored(Expr(b, node.input()))});
  return {mirrored(Expr(b, results[0])), results[1]};
}

// A radix sort on 16 bits at a time, which floats hold exactly. TopK keeps equal elements in their order.
Values topKByHalves(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  constexpr int radix = 1 << 16;
  const TopK& top = *node.as<TopK>();
  if (node.input()->element() != DType::Int32) return {};
  const auto order = [&](const Expr& keys, const Dim& count) {
    return b.addAll(TopK{top.axis, count, top.largest}, {keys.cast(DType::Float32)})[1];
  };
  const GatherElements pick{top.axis};
  const Expr x(b, node.input());
  const Expr byLow(b, order(x.binary(Binary::FloorMod, radix), x->dim(top.axis)));
  const Expr indices = byLow.apply(pick, {order(x.binary(Binary::FloorDiv, radix).apply(pick, {byLow}), top.count)});
  return {x.apply(pick, {indices}), indices};
}

Values argMinAsArgMax(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const ArgReduce& op = *node.as<ArgReduce>();
  if (op.kind != ArgReduce::Min) return {};
  return {mirrored(Expr(b, node.input())).apply(ArgReduce{ArgReduce::Max, op.axis, op.index})};
}

// Among the elements that equal the largest, the first is the one farthest from the end.
Values argMaxByComparing(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const ArgReduce& op = *node.as<ArgReduce>();
  if (op.kind != ArgReduce::Max) return {};
  const Expr x(b, node.input());
  const Expr last = sizeScalar(b, x->dim(op.axis) - 1, DType::Int32);
  const Expr distances = (last - iota(b, x->dim(op.axis))).alongAxis(op.axis, x->rank());
  const Expr isLargest = x.binary(Binary::Equal, x.reduce(Reduce::Max, {op.axis})).cast(DType::Int32);
  return {(last - (isLargest * distances).reduce(Reduce::Max, {op.axis}, false)).cast(op.index.dtype)};
}

Values minAsMax(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Reduce& reduce = *node.as<Reduce>();
  if (reduce.kind != Reduce::Min) return {};
  return {mirrored(mirrored(Expr(b, node.input())).reduce(Reduce::Max, reduce.axes, reduce.keepsAxes))};
}

template <bool KeepsAxes>
Values reduceAndReshape(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Reduce& reduce = *node.as<Reduce>();
  if (reduce.keepsAxes == KeepsAxes || reduce.axes.empty()) return {};
  return {Expr(b, node.input()).reduce(reduce.kind, reduce.axes, KeepsAxes).reshape(node.output()->shape())};
}

// Moves the elements towards the end of the axis, or towards its start, and lets zeros in.
Expr shifted(const Expr& x, const CumSum& sum, int64_t distance) {
  const Dim& size = x->dim(sum.axis);
  const Dim gap = min(size, distance);
  const Shape none(x->shape().size(), 0);
  Shape amounts = none;
  amounts[sum.axis] = gap;
  return sum.reverse ? x.pad(none, amounts).narrow(sum.axis, gap, size)
                     : x.pad(amounts, none).narrow(sum.axis, 0, size);
}

Values plainCumSum(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const CumSum& sum = *node.as<CumSum>();
  const Expr x(b, node.input());
  if (sum.exclusive) return {shifted(x, sum, 1).apply(CumSum{.axis = sum.axis, .reverse = sum.reverse})};
  return sum.reverse ? Values{x.reverse({sum.axis}).apply(CumSum{sum.axis}).reverse({sum.axis})} : Values();
}

// After the step for distance d, each element is the sum of the 2 * d that end in it.
Values cumSumByDoubling(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const CumSum& sum = *node.as<CumSum>();
  Expr x(b, node.input());
  const int64_t longest = std::min<int64_t>(x->dim(sum.axis).upperBound(), INT32_MAX);
  if (sum.exclusive) x = shifted(x, sum, 1);
  for (int64_t distance = 1; distance < longest; distance *= 2) x = x + shifted(x, sum, distance);
  return {x};
}

}  // namespace

std::vector<Lowering> reductionsLowerings() {
  return {{"top-k-by-halves", &kindOf<TopK>, Limit::ElementType, topKByHalves},
          {"smallest-as-largest", &kindOf<TopK>, Limit::Any, smallestAsLargest},
          {"arg-min-as-arg-max", &kindOf<ArgReduce>, Limit::Any, argMinAsArgMax},
          {"arg-max-by-comparing", &kindOf<ArgReduce>, Limit::Any, argMaxByComparing},
          {"min-as-max", &kindOf<Reduce>, Limit::Op, minAsMax},
          {"keep-reduced-axes", &kindOf<Reduce>, Limit::Attribute, reduceAndReshape<true>, true, true},
          {"drop-reduced-axes", &kindOf<Reduce>, Limit::Attribute, reduceAndReshape<false>, true, true},
          {"plain-cum-sum", &kindOf<CumSum>, Limit::Attribute, plainCumSum},
          {"cum-sum-by-doubling", &kindOf<CumSum>, Limit::Any, cumSumByDoubling}};
}

}  // namespace ferry
