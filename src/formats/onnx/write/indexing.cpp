// Ops that pick or place elements by index, and those that summarise along axes.
#include "ops/indexing.h"

#include <array>

#include "formats/onnx/write/term.h"
#include "ops/reduction.h"

namespace ferry::onnx {
namespace {

Term wideIndices(const Node& node) {
  const Constant* known = node.input(1)->constant();
  return known ? known->converted(DType::Int64) : cast(node.input(1), DType::Int64);
}

Spelling gather(const Node& node, int64_t /*opset*/) {
  const Gather& op = *node.as<Gather>();
  if (op.batchAxes > 0) return Refusal{Limit::Attribute, "ONNX's Gather has no batch axes"};
  return call("Gather", {node.input(0), node.input(1)}, {{"axis", op.axis}});
}

Spelling gatherNd(const Node& node, int64_t /*opset*/) {
  return call("GatherND", {node.input(), wideIndices(node)}, {{"batch_dims", node.as<GatherNd>()->batchAxes}});
}

Spelling gatherElements(const Node& node, int64_t /*opset*/) {
  return call("GatherElements", {node.input(0), node.input(1)}, {{"axis", node.as<GatherElements>()->axis}});
}

Spelling scatter(const Node& node, int64_t opset, std::string_view op, Combine combine, Attributes attributes) {
  constexpr std::array reductions{"none", "add", "mul", "min", "max"};
  if (combine != Combine::Replace) {
    if (const int64_t since = combine >= Combine::Min ? 18 : 16; opset < since) return needsOpset(since);
    if (const DType dtype = node.input()->dtype(); isFloat(dtype) && byteSize(dtype) == 2)
      return Refusal{Limit::ElementType, "ONNX Runtime does not combine updates of 16 bits"};
    attributes.push_back({"reduction", reductions.at(static_cast<size_t>(combine))});
  }
  return call(op, {node.input(0), wideIndices(node), node.input(2)}, std::move(attributes));
}

Spelling scatterNd(const Node& node, int64_t opset) {
  return scatter(node, opset, "ScatterND", node.as<ScatterNd>()->combine, {});
}

Spelling scatterElements(const Node& node, int64_t opset) {
  const ScatterElements& op = *node.as<ScatterElements>();
  return scatter(node, opset, "ScatterElements", op.combine, {{"axis", op.axis}});
}

Spelling nonZero(const Node& node, int64_t /*opset*/) {
  if (node.input()->rank() == 0) return Refusal{.limit = Limit::Rank, .reason = "it needs an axis", .minRank = 1};
  return call("Transpose", {call("NonZero", {node.input()}).of(DType::Int64)}, {{"perm", Ints{1, 0}}});
}

Spelling reduce(const Node& node, int64_t opset) {
  const Reduce& op = *node.as<Reduce>();
  Value* x = node.input();
  if (op.kind == Reduce::All || op.kind == Reduce::Any) return noSuchOp(node);
  if (op.axes.empty()) return Term(x);
  const bool isImage = x->dtype() == DType::Float32 && x->type().isRanked() && x->rank() == 4;
  if (op.kind == Reduce::Mean && op.keepsAxes && isImage && op.axes == Ints{2, 3})
    return call("GlobalAveragePool", {x});
  return reduced(op.label(), x, op.axes, op.keepsAxes, opset);
}

Spelling argReduce(const Node& node, int64_t /*opset*/) {
  const ArgReduce& op = *node.as<ArgReduce>();
  return cast(call(op.label(), {node.input()}, {{"axis", op.axis}, {"keepdims", 0}}).of(DType::Int64), op.index.dtype);
}

Spelling topK(const Node& node, int64_t /*opset*/) {
  const TopK& op = *node.as<TopK>();
  const Term values =
      call("TopK", {node.input(), SizeList{{op.count}}}, {{"axis", op.axis}, {"largest", op.largest ? 1 : 0}});
  return Terms{values, cast(values.result(1, DType::Int64), DType::Int32)};
}

Spelling cumSum(const Node& node, int64_t /*opset*/) {
  const CumSum& op = *node.as<CumSum>();
  return call("CumSum", {node.input(), SizeList{{op.axis}, true}},
              {{"exclusive", op.exclusive ? 1 : 0}, {"reverse", op.reverse ? 1 : 0}});
}

constexpr std::array<Speller, 10> spellers{{{&kindOf<Gather>, gather},
                                            {&kindOf<GatherNd>, gatherNd},
                                            {&kindOf<GatherElements>, gatherElements},
                                            {&kindOf<ScatterNd>, scatterNd},
                                            {&kindOf<ScatterElements>, scatterElements},
                                            {&kindOf<NonZero>, nonZero},
                                            {&kindOf<Reduce>, reduce},
                                            {&kindOf<ArgReduce>, argReduce},
                                            {&kindOf<TopK>, topK},
                                            {&kindOf<CumSum>, cumSum}}};

}  // namespace

Spellers indexingSpellers() { return spellers; }

}  // namespace ferry::onnx
