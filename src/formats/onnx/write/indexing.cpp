// Ops that pick or place elements by index, and those that summarise along axes.
#include "ops/indexing.h"

#include <array>

#include "formats/onnx/write/compact_weights.h"
#include "formats/onnx/write/spelling.h"
#include "ops/reduction.h"

namespace ferry::onnx {
namespace {

Term* wideIndices(Speller& out, const Node& node) {
  const Constant* known = node.input(1)->constant();
  return known ? out.constant(known->converted(DType::Int64)) : cast(out, out.input(1), DType::Int64);
}

Spelled gather(Speller& out, const Node& node) {
  const Gather& op = *node.as<Gather>();
  if (op.batchAxes > 0) return Refusal{Limit::Attribute, "ONNX's Gather has no batch axes"};
  if (Term* rows = compactLookup(out, node)) return rows;
  return out.call("Gather", {out.input(0), out.input(1)}, {{"axis", op.axis}});
}

Spelled gatherNd(Speller& out, const Node& node) {
  return out.call("GatherND", {out.input(), wideIndices(out, node)}, {{"batch_dims", node.as<GatherNd>()->batchAxes}});
}

Spelled gatherElements(Speller& out, const Node& node) {
  return out.call("GatherElements", {out.input(0), out.input(1)}, {{"axis", node.as<GatherElements>()->axis}});
}

Spelled scatter(Speller& out, const Node& node, std::string_view op, Combine combine, Attributes attributes) {
  constexpr std::array reductions{"none", "add", "mul", "min", "max"};
  if (combine != Combine::Replace) {
    if (const int64_t since = combine == Combine::Min || combine == Combine::Max ? 18 : 16; out.version() < since)
      return needsOpset(since);
    attributes.push_back({"reduction", reductions.at(static_cast<size_t>(combine))});
  }
  return out.call(op, {out.input(0), wideIndices(out, node), out.input(2)}, std::move(attributes));
}

Spelled scatterNd(Speller& out, const Node& node) {
  return scatter(out, node, "ScatterND", node.as<ScatterNd>()->combine, {});
}

Spelled scatterElements(Speller& out, const Node& node) {
  const ScatterElements& op = *node.as<ScatterElements>();
  return scatter(out, node, "ScatterElements", op.combine, {{"axis", op.axis}});
}

Spelled nonZero(Speller& out, const Node& node) {
  if (node.input()->rank() == 0) return Refusal{.limit = Limit::Rank, .reason = "it needs an axis", .minRank = 1};
  return out.call("Transpose", {callFor(out, DType::Int64, "NonZero", out.inputs())}, {{"perm", Ints{1, 0}}});
}

Spelled reduce(Speller& out, const Node& node) {
  const Reduce& op = *node.as<Reduce>();
  Term* x = out.input();
  if (op.kind == Reduce::All || op.kind == Reduce::Any) return noSuchOp(node);
  if (op.axes.empty()) return x;
  const bool isImage = x->dtype() == DType::Float32 && x->type.isRanked() && x->rank() == 4;
  if (op.kind == Reduce::Mean && op.keepsAxes && isImage && op.axes == Ints{2, 3})
    return out.call("GlobalAveragePool", {x});
  return reduced(out, op.label(), x, op.axes, op.keepsAxes);
}

Spelled argReduce(Speller& out, const Node& node) {
  const ArgReduce& op = *node.as<ArgReduce>();
  return cast(out, callFor(out, DType::Int64, op.label(), out.inputs(), {{"axis", op.axis}, {"keepdims", 0}}),
              op.index.dtype);
}

Spelled topK(Speller& out, const Node& node) {
  const TopK& op = *node.as<TopK>();
  const Call& call = out.add({node.output()->type(), Type::unranked(DType::Int64)}, "TopK",
                             {out.input(), out.sizes({op.count})}, {{"axis", op.axis}, {"largest", op.largest}});
  return Terms{call.outputs[0], cast(out, call.outputs[1], DType::Int32)};
}

Spelled cumSum(Speller& out, const Node& node) {
  const CumSum& op = *node.as<CumSum>();
  return out.call("CumSum", {out.input(), out.size(op.axis)}, {{"exclusive", op.exclusive}, {"reverse", op.reverse}});
}

}  // namespace

std::vector<Spelling> indexingSpellings() {
  return {{&kindOf<Gather>, gather},
          {&kindOf<GatherNd>, gatherNd},
          {&kindOf<GatherElements>, gatherElements},
          {&kindOf<ScatterNd>, scatterNd},
          {&kindOf<ScatterElements>, scatterElements},
          {&kindOf<NonZero>, nonZero},
          {&kindOf<Reduce>, reduce},
          {&kindOf<ArgReduce>, argReduce},
          {&kindOf<TopK>, topK},
          {&kindOf<CumSum>, cumSum}};
}

}  // namespace ferry::onnx
