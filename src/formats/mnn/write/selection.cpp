// Ops that pick, place, rank or sum up elements.
#include <array>

#include "formats/mnn/write/spelling.h"
#include "ops/indexing.h"
#include "ops/reduction.h"

namespace ferry::mnn {
namespace {

Spelled gather(Speller& out, const Node& node) {
  const Gather& op = *node.as<Gather>();
  if (op.batchAxes > 0) return cannotRun(Limit::Attribute, "with batch axes");
  if (op.wraps) return cannotRun(Limit::NegativeIndex, "with negative indices");
  return out.call("GatherV2", {out.input(0), out.input(1), out.size(op.axis)});
}

// The kernel takes the indices to have as many axes in front of a position as the position has numbers.
Spelled scatterNd(Speller& out, const Node& node) {
  const ScatterNd& op = *node.as<ScatterNd>();
  const Value* x = node.input();
  const Value* indices = node.input(1);
  if (op.combine != Combine::Replace && (op.combine != Combine::Add || !isFloat(x->dtype())))
    return cannotRun(Limit::Attribute, "with this reduction");
  if (op.wraps) return cannotRun(Limit::NegativeIndex, "with negative indices");
  const int64_t depth = indices->dim(-1).value();
  if (depth == 0) return missingOp();
  const Shape front = padded({elementCount(part(indices->shape(), 0, indices->rank() - 1))}, depth);
  const Terms inputs{reshape(out, out.input(1), joined(front, Shape{depth})),
                     reshape(out, out.input(2), joined(front, part(x->shape(), depth, x->rank()))),
                     out.sizes(x->shape()), out.input()};
  if (op.combine == Combine::Replace) return out.call("ScatterNd", inputs);
  return out.call("ScatterNd", inputs, {{"function", fb::BinaryFunction::ADD}});
}

Spelled nonZero(Speller& out, const Node& node) {
  if (node.input()->rank() == 0) return Refusal{.limit = Limit::Rank, .reason = "it needs an axis", .minRank = 1};
  return out.call("Where", out.inputs());
}

Spelled reduction(Speller& out, const Node& node) {
  using enum fb::ReductionMode;
  static constexpr std::array modes{Sum, Mean, Prod, Min, Max, /*All=*/Min, /*Any=*/Max};
  const Reduce& op = *node.as<Reduce>();
  const Value* x = node.input();
  if (op.axes.empty() || (op.kind == Reduce::Mean && isInteger(x->dtype()) && !x->isQuantized())) return missingOp();
  if (op.kind != Reduce::Mean || x->rank() != 4 || op.axes != Ints{2, 3} || x->isQuantized())
    return reduce(out, modes[op.kind], out.input(), op.axes, op.keepsAxes);
  // A pool leaves the channels packed.
  Term* mean = out.call(x->type().withShape({x->dim(0), x->dim(1), 1, 1}), "Pooling", out.inputs(),
                        {{"global", true}, {"mode", fb::PoolMode::Average}});
  return op.keepsAxes ? mean : reshape(out, mean, node.output()->shape());
}

Spelled argReduce(Speller& out, const Node& node) {
  const ArgReduce& op = *node.as<ArgReduce>();
  return out.call(op.label(), out.inputs(), {{"axis", op.axis}, {"top_k", 1}});
}

Spelled topK(Speller& out, const Node& node) {
  const TopK& op = *node.as<TopK>();
  if (op.axis != node.input()->rank() - 1) return cannotRun(Limit::Axis, "along another axis than the last");
  if (!op.largest) return cannotRun(Limit::Attribute, "for the smallest elements");
  return out.addWhole("TopKV2", {out.input(), out.size(op.count)}, {{"sorted", true}}).outputs;
}

Spelled cumSum(Speller& out, const Node& node) {
  const CumSum& op = *node.as<CumSum>();
  if (op.exclusive || op.reverse) return cannotRun(Limit::Attribute, "in this mode");
  return out.call("CumSum", {out.input(), out.size(op.axis)}, {{"exclusive", false}});
}

}  // namespace

std::vector<Spelling> selectionSpellings() {
  return {{&kindOf<Gather>, gather},    {&kindOf<ScatterNd>, scatterNd}, {&kindOf<NonZero>, nonZero},
          {&kindOf<Reduce>, reduction}, {&kindOf<ArgReduce>, argReduce}, {&kindOf<TopK>, topK},
          {&kindOf<CumSum>, cumSum}};
}

}  // namespace ferry::mnn
