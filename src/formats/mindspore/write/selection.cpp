// Ops that pick, place, rank or sum up elements.
#include <array>

#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/detection.h"
#include "ops/indexing.h"
#include "ops/reduction.h"

namespace ferry::mindspore {
namespace {

Spelled gather(Speller& out, const Node& node) {
  const Gather& op = *node.as<Gather>();
  if (op.batchAxes > 0) return cannotRun(Limit::Attribute, "with batch axes");
  Term* table = node.input()->producedBy<Dequantize>() ? weights(out, node.input()) : out.input();
  return out.call("Gather", {table, out.input(1), out.ints({op.axis})});
}

Spelled gatherNd(Speller& out, const Node& node) {
  const GatherNd& op = *node.as<GatherNd>();
  if (op.batchAxes > 0) return cannotRun(Limit::Attribute, "with batch axes");
  if (op.wraps && node.input(1)->type().isStatic()) return cannotRun(Limit::NegativeIndex, "with negative indices");
  return out.call("GatherNd", out.inputs());
}

Spelled scatterNd(Speller& out, const Node& node) {
  const ScatterNd& op = *node.as<ScatterNd>();
  if (op.combine != Combine::Replace && op.combine != Combine::Add)
    return cannotRun(Limit::Attribute, "with this reduction");
  if (op.wraps) return cannotRun(Limit::NegativeIndex, "with negative indices");
  Terms inputs = out.inputs();
  if (node.input(1)->rank() == 1)
    for (const size_t slot : {1, 2}) inputs[slot] = unsqueezeFirst(out, inputs[slot]);
  return out.call(op.combine == Combine::Add ? "TensorScatterAdd" : "ScatterNdUpdate", inputs);
}

Spelled nonZero(Speller& out, const Node& node) {
  if (node.input()->rank() == 0) return Refusal{.limit = Limit::Rank, .reason = "it needs an axis", .minRank = 1};
  return cast(out, out.call(Type::unranked(DType::Int32), "Where", out.inputs()), DType::Int64);
}

Spelled batchedNms(Speller& out, const Node& node) {
  const BatchedNms& op = *node.as<BatchedNms>();
  Term* found = out.call(Type::unranked(DType::Int32), "NonMaxSuppression",
                         {out.input(0), out.input(1), out.sizes({op.limit}), out.input(2), out.input(3)},
                         {{"centred", op.centred}});
  // The kernel does not tell the ops after it when the number of boxes changes.
  Term* shape = watched(out, out.call(Type(DType::Int32, {2}), "Shape", {found}));
  return cast(out, out.call("Reshape", {found, shape}), DType::Int64);
}

Spelled singleNms(Speller& /*out*/, const Node& /*node*/) { return cannotRun(Limit::Rank, "without a batch"); }

// The int8 ReduceFusion mixes up its channels, and HarmonyOS lists none.
Term* globalAverage(Speller& out, const Node& node) {
  const Attributes attributes{{"kernel", Ints{1, 1}},
                              {"strides", Ints{1, 1}},
                              {"pads", Ints(4, 0)},
                              {"format", fb::Format::NHWC},
                              {"global", true}};
  Term* mean = out.call(Type::unranked(node.output()->element()), "AvgPoolFusion", out.inputs(), attributes);
  return node.as<Reduce>()->keepsAxes ? mean : reshape(out, mean, node.output()->shape());
}

Spelled reduction(Speller& out, const Node& node) {
  using enum fb::Reduction;
  static constexpr std::array modes{Sum, Mean, Prod, Min, Max, All};
  const Reduce& op = *node.as<Reduce>();
  if (op.kind == Reduce::Any || op.axes.empty()) return missingOp();
  if (op.kind == Reduce::Mean && isInteger(node.input()->dtype()) && !node.input()->isQuantized()) return missingOp();
  if (op.kind == Reduce::Mean && node.input()->rank() == 4 && op.axes == Ints{1, 2}) return globalAverage(out, node);
  return reduce(out, modes[op.kind], out.input(), op.axes, op.keepsAxes);
}

Spelled argReduce(Speller& out, const Node& node) {
  const ArgReduce& op = *node.as<ArgReduce>();
  const bool givesScalar = node.output()->rank() == 0;  // which the kernel cannot
  Term* index = out.call(Type::unranked(DType::Int32), op.kind == ArgReduce::Max ? "ArgMaxFusion" : "ArgMinFusion",
                         out.inputs(), {{"axis", op.axis}, {"top_k", 1}, {"keep_dims", givesScalar}});
  return givesScalar ? reshape(out, index, {}) : index;
}

Spelled topK(Speller& out, const Node& node) {
  const TopK& op = *node.as<TopK>();
  if (!op.largest) return cannotRun(Limit::Attribute, "for the smallest elements");
  return out.addWhole("TopKFusion", {out.input(), out.sizes({op.count})}, {{"axis", op.axis}, {"largest", 1}}).outputs;
}

Spelled cumSum(Speller& out, const Node& node) {
  const CumSum& op = *node.as<CumSum>();
  return out.call("CumSum", {out.input(), out.ints({op.axis})}, {{"exclusive", op.exclusive}, {"reverse", op.reverse}});
}

}  // namespace

std::vector<Spelling> selectionSpellings() {
  return {{&kindOf<Gather>, gather},    {&kindOf<GatherNd>, gatherNd},     {&kindOf<ScatterNd>, scatterNd},
          {&kindOf<NonZero>, nonZero},  {&kindOf<BatchedNms>, batchedNms}, {&kindOf<NonMaxSuppression>, singleNms},
          {&kindOf<Reduce>, reduction}, {&kindOf<ArgReduce>, argReduce},   {&kindOf<TopK>, topK},
          {&kindOf<CumSum>, cumSum}};
}

}  // namespace ferry::mindspore
