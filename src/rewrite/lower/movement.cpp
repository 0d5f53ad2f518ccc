// Ops that move elements, in terms of one another. Gather is the one that can stand in for all.
#include <utility>

#include "ops/checks/operands.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

constexpr size_t mostJoinedCopies = 16;

Expr int32Of(Builder& b, const Dim& size) { return sizeScalar(b, size, DType::Int32); }

Values broadcastByTiling(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Shape& shape = node.output()->shape();
  const Expr x = Expr(b, node.input()).reshape(padded(node.input()->shape(), std::ssize(shape)));
  Shape repeats(shape.size(), 1);
  const Ints axes = differingAxes(x->shape(), shape);
  for (const int64_t axis : axes) repeats[axis] = floorDiv(shape[axis], max(x->dim(axis), 1));
  return {axes.empty() ? x : x.apply(Tile{repeats}).reshape(shape)};
}

Values broadcastByMultiplying(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  if (x->dtype() == DType::Bool || x->rank() == 0) return {};
  return {x * filled(b, node.output()->shape(), 1, x->element())};
}

Expr repeated(const Expr& x, int64_t axis, const Dim& times) {
  Builder& b = x.builder();
  if (times.isStatic() && std::cmp_less_equal(times.value(), mostJoinedCopies))
    return concat(b, Values(static_cast<size_t>(times.value()), x), axis);
  const Expr positions = iota(b, x->dim(axis) * times).binary(Binary::FloorMod, int32Of(b, x->dim(axis)));
  return x.apply(Gather{axis}, {positions});
}

Values tileByCopying(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Shape& repeats = node.as<Tile>()->repeats;
  Expr x(b, node.input());
  for (const int64_t axis : differingAxes(repeats, Shape(repeats.size(), 1))) x = repeated(x, axis, repeats[axis]);
  return {x};
}

// A kernel that only steps forwards may still reverse whole axes.
Values sliceThenReverse(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Slice forwards = *node.as<Slice>();
  Ints reversed;
  for (int64_t axis = 0; axis < std::ssize(forwards.steps); ++axis) {
    if (forwards.steps[axis] > 0) continue;
    reversed.push_back(axis);
    forwards.begin[axis] = forwards.begin[axis] + (forwards.shape[axis] - 1) * forwards.steps[axis];
    forwards.steps[axis] = -forwards.steps[axis];
  }
  if (reversed.empty() || forwards.shape == node.input()->shape()) return {};
  return {Expr(b, node.input()).apply(forwards).reverse(reversed)};
}

Values sliceByGathering(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Slice& slice = *node.as<Slice>();
  Expr x(b, node.input());
  for (const int64_t axis : slice.alignment(typesOf(node.inputs())).value().acting)
    x = x.apply(Gather{axis}, {iota(b, slice.shape[axis]) * slice.steps[axis] + int32Of(b, slice.begin[axis])});
  return {x};
}

// For kernels that join only a few tensors.
Values joinInHalves(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Values& parts = node.inputs();
  const int64_t axis = node.as<Concat>()->axis;
  if (parts.size() == 1) return parts[0]->element() == node.output()->element() ? parts : Values();
  if (parts.size() == 2) return {};
  const auto middle = parts.begin() + (std::ssize(parts) / 2);
  return {concat(b, {concat(b, {parts.begin(), middle}, axis), concat(b, {middle, parts.end()}, axis)}, axis)};
}

// The elements that padding shows at these indices, which may lie outside the axis.
Expr shownAt(const Expr& x, int64_t axis, Pad::Mode mode, const Dim& first, const Dim& count) {
  Builder& b = x.builder();
  const Dim& size = x->dim(axis);
  Expr index = iota(b, count) + int32Of(b, first);
  if (mode == Pad::Mode::Edge) {
    index = index.binary(Binary::Max, 0.0).binary(Binary::Min, int32Of(b, size - 1));
  } else if (mode == Pad::Mode::Wrap) {
    index = index.binary(Binary::FloorMod, int32Of(b, size));
  } else {
    const int64_t repeatedEdges = mode == Pad::Mode::Symmetric ? 1 : 0;
    const Dim period = max(2 * (size - 1 + repeatedEdges), 1);
    const Expr phase = index.binary(Binary::FloorMod, int32Of(b, period));
    index = phase.binary(Binary::Min, int32Of(b, period - repeatedEdges) - phase);
  }
  return x.apply(Gather{axis}, {index});
}

Expr padAxis(const Expr& x, const Node& node, int64_t axis) {
  Builder& b = x.builder();
  const Pad& pad = *node.as<Pad>();
  const Dim total = pad.before[axis] + x->dim(axis) + pad.after[axis];
  const bool hasFixedBorders = pad.before[axis].isStatic() && pad.after[axis].isStatic();  // others may be empty
  if (pad.mode != Pad::Mode::Constant && (total.isStatic() || !hasFixedBorders))
    return shownAt(x, axis, pad.mode, -pad.before[axis], total);
  const auto border = [&](const Dim& first, const Dim& count) {
    Shape shape = x->shape();
    shape[axis] = count;
    if (pad.mode == Pad::Mode::Constant) return Expr(b, node.input(1)).broadcast(shape);
    return shownAt(x, axis, pad.mode, first, count);
  };
  return concat(b, {border(-pad.before[axis], pad.before[axis]), x, border(x->dim(axis), pad.after[axis])}, axis);
}

Values padByParts(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (node.input()->element() != node.output()->element()) return {};
  Expr x(b, node.input());
  for (const int64_t axis : node.op().alignment(typesOf(node.inputs())).value().acting) x = padAxis(x, node, axis);
  return {x};
}

Values tabulateIota(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  // A constant of this length costs less than the ops that would replace it.
  constexpr int64_t longestTable = 1 << 16;
  const Iota& op = *node.as<Iota>();
  if (op.count.isStatic() || op.count.upperBound() > longestTable) return {};
  return {iota(b, op.count.upperBound(), op.element.dtype).narrow(0, 0, op.count)};
}

Values iotaBySumming(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr ones = filled(b, node.output()->shape(), 1, DType::Int32);
  return {ones.apply(CumSum{.exclusive = true}).cast(node.output()->dtype())};
}

}  // namespace

std::vector<Lowering> movementLowerings() {
  return {{"broadcast-by-tiling", &kindOf<Broadcast>, Limit::Any, broadcastByTiling, true},
          {"broadcast-by-multiplying", &kindOf<Broadcast>, Limit::Any, broadcastByMultiplying},
          {"tile-by-copying", &kindOf<Tile>, Limit::Any, tileByCopying, true},
          {"slice-then-reverse", &kindOf<Slice>, Limit::Any, sliceThenReverse, true, true},
          {"slice-by-gathering", &kindOf<Slice>, Limit::Any, sliceByGathering, true},
          {"join-in-halves", &kindOf<Concat>, Limit::Attribute, joinInHalves, true},
          {"pad-by-parts", &kindOf<Pad>, Limit::Any, padByParts, true},
          {"tabulate-iota", &kindOf<Iota>, Limit::Any, tabulateIota},
          {"iota-by-summing", &kindOf<Iota>, Limit::Any, iotaBySumming}};
}

}  // namespace ferry
