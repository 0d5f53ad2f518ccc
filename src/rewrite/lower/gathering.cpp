// Every form of gathering comes down to a Gather with a vector of indices that count from the start.
#include "ops/formulas/indices.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// The sizes of the axes that the indices point into.
Shape indexedSizes(const Node& node) {
  const Shape& shape = node.input()->shape();
  for (const Field& field : node.op().fields())
    if (field.role == Role::Axis) return {shape[field.as<int64_t>()]};
  const int64_t first = node.is<GatherNd>() ? node.as<GatherNd>()->batchAxes : 0;
  return part(shape, first, first + node.input(1)->dim(-1).value());
}

Values unwrapIndices(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (node.op().traits().indexSlot != 1) return {};
  const Op op = node.op().edited([](const Field& field) {
    if (field.name == "wraps") field.as<bool>() = false;
  });
  Values inputs = node.inputs();
  inputs[1] = unwrapped(Expr(b, inputs[1]).cast(DType::Int32), indexedSizes(node));
  return b.addAll(op, inputs);
}

Values flattenIndices(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr indices(b, node.input(1));
  if (node.as<Gather>()->batchAxes > 0 || indices->rank() == 1) return {};
  return {Expr(b, node.input()).apply(node.op(), {indices.reshape({-1})}).reshape(node.output()->shape())};
}

// With the batch next to the indexed axis, the two are one axis.
Values gatherWithoutBatch(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Gather& gather = *node.as<Gather>();
  if (gather.batchAxes == 0) return {};
  const Expr x(b, node.input());
  const auto count = [](const Value* value, int64_t begin, int64_t end) {
    return elementCount(part(value->shape(), begin, end));
  };
  const Dim batch = count(x, 0, gather.batchAxes);
  const Dim outer = count(x, gather.batchAxes, gather.axis);
  const Dim& size = x->dim(gather.axis);
  const Dim inner = count(x, gather.axis + 1, x->rank());
  const Dim picks = count(node.input(1), gather.batchAxes, node.input(1)->rank());

  const Expr indices = Expr(b, node.input(1)).cast(DType::Int32).reshape({batch, picks});
  const Expr positions = withOwnOffsets(gather.wraps ? unwrapped(indices, {size}) : indices, {size});
  const Expr rows = x.reshape({batch, outer, size * inner}).transpose({1, 0, 2}).reshape({outer, batch * size, inner});
  const Expr picked = rows.apply(Gather{1}, {positions.reshape({-1})}).reshape({outer, batch, picks * inner});
  return {picked.transpose({1, 0, 2}).reshape(node.output()->shape())};
}

Values gatherByPosition(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const GatherNd& gather = *node.as<GatherNd>();
  const Expr x(b, node.input());
  const Shape sizes = indexedSizes(node);
  const int64_t end = gather.batchAxes + std::ssize(sizes);
  const Shape strides = part(stridesOf(part(x->shape(), 0, end)), 0, gather.batchAxes);
  const Expr positions = withOwnOffsets(flatPositions(Expr(b, node.input(1)), sizes, gather.wraps), strides);
  const Shape rows = joined({elementCount(part(x->shape(), 0, end))}, part(x->shape(), end, x->rank()));
  return {x.reshape(rows).apply(Gather(), {positions})};
}

}  // namespace

std::vector<Lowering> gatheringLowerings() {
  return {{"unwrap-indices", nullptr, Limit::NegativeIndex, unwrapIndices, true},
          {"gather-without-batch", &kindOf<Gather>, Limit::Any, gatherWithoutBatch, true},
          {"flatten-indices", &kindOf<Gather>, Limit::Any, flattenIndices, true},
          {"gather-by-position", &kindOf<GatherNd>, Limit::Any, gatherByPosition, true}};
}

}  // namespace ferry
