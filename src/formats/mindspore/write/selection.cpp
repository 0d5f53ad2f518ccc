// Ops that pick, place, rank or sum up elements.
#include <array>

#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/detection.h"
#include "ops/indexing.h"
#include "ops/reduction.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

Verdict checkWrapping(bool wraps) { return wraps ? refusal(Limit::NegativeIndex, "with negative indices") : Verdict(); }

Verdict checkUnbatched(int64_t batchAxes) {
  return batchAxes > 0 ? refusal(Limit::Attribute, "with batch axes") : Verdict();
}

Verdict judgeGather(const Node& node) { return checkUnbatched(node.as<Gather>()->batchAxes); }

TensorIndices emitGather(Emitter& e, const Node& node) {
  const TensorIndex table = node.input()->producedBy<Dequantize>() ? e.weights(node, 0) : e.tensor(node.input());
  return {e.add(Kind::Gather, {table, e.tensor(node.input(1)), e.sizeTensor({node.as<Gather>()->axis})})};
}

Verdict judgeGatherNd(const Node& node) {
  const GatherNd& op = *node.as<GatherNd>();
  // The kernel stops when there are no indices, as after a mask that selects nothing.
  if (!node.input(1)->type().isStatic()) return refusal(Limit::DynamicShape, "with a dynamic number of indices");
  return op.batchAxes > 0 ? checkUnbatched(op.batchAxes) : checkWrapping(op.wraps);
}

TensorIndices emitGatherNd(Emitter& e, const Node& node) { return {e.add(Kind::GatherNd, e.tensors(node.inputs()))}; }

Verdict judgeScatterNd(const Node& node) {
  const ScatterNd& op = *node.as<ScatterNd>();
  if (op.combine != Combine::Replace && op.combine != Combine::Add)
    return refusal(Limit::Attribute, "with this reduction");
  return checkWrapping(op.wraps);
}

TensorIndices emitScatterNd(Emitter& e, const Node& node) {
  TensorIndices inputs = e.tensors(node.inputs());
  if (node.input(1)->rank() == 1)
    for (const size_t slot : {1, 2}) inputs[slot] = e.unsqueeze(inputs[slot], {0});
  const Kind kind = node.as<ScatterNd>()->combine == Combine::Add ? Kind::TensorScatterAdd : Kind::ScatterNdUpdate;
  return {e.scatter(kind, inputs[0], inputs[1], inputs[2])};
}

TensorIndices emitNonZero(Emitter& e, const Node& node) {
  return {e.cast(e.add(Kind::Where, {e.tensor(node.input())}, DType::Int32), DType::Int64)};
}

// The kernel applies its limit to all images and classes together.
Verdict judgeBatchedNms(const Node& node) {
  const Value* scores = node.input(1);
  if (scores->dim(0) == 1 && scores->dim(1) == 1) return {};
  return refusal(Limit::Attribute, "on several images or classes");
}

TensorIndices emitBatchedNms(Emitter& e, const Node& node) {
  const BatchedNms& op = *node.as<BatchedNms>();
  TensorIndices inputs = e.tensors(node.inputs());
  inputs.insert(inputs.begin() + 2, e.sizeTensor({op.limit}));
  const auto attributes = fb::CreateSuppression(e.out(), op.centred ? 1 : 0);
  const TensorIndex found = e.add({Kind::NonMaxSuppression, attributes}, inputs, DType::Int32);
  // The kernel does not tell the ops after it when the number of boxes changes.
  return {e.cast(e.add(Kind::Reshape, {found, e.watched(e.add(Kind::Shape, {found}), {2})}), DType::Int64)};
}

Verdict judgeSuppression(const Node& /*node*/) { return refusal(Limit::Rank, "without a batch"); }

Verdict judgeReduce(const Node& node) {
  const Reduce& op = *node.as<Reduce>();
  if (op.kind == Reduce::Any || op.axes.empty()) return missingOp();
  if (op.kind == Reduce::Mean && !node.input()->isQuantized() && isInteger(node.input()->dtype())) return missingOp();
  return checkElements(node, op.kind == Reduce::All ? bools : isGlobalPool(node) ? floats | quantized : numbers);
}

TensorIndex reduce(Emitter& e, const Reduce& op, fb::Reduction mode, TensorIndex x) {
  const auto attributes = fb::CreateReduce(e.out(), op.keepsAxes, mode, /*to_end=*/false, /*coefficient=*/1);
  return e.add({Kind::ReduceFusion, attributes}, {x, e.sizeTensor(shapeOf(op.axes))});
}

// The int8 ReduceFusion mixes up its channels, and HarmonyOS lists none.
TensorIndex averageImages(Emitter& e, const Node& node) {
  const auto attributes =
      fb::CreatePooling(e.out(), e.list({1, 1}), e.list({1, 1}), e.list({0, 0, 0, 0}), fb::PadMode::Explicit,
                        fb::RoundMode::Floor, fb::Format::NHWC, /*global=*/true);
  const TensorIndex mean = e.add({Kind::AvgPoolFusion, attributes}, {e.tensor(node.input())}, node.output()->element());
  return node.as<Reduce>()->keepsAxes ? mean : e.reshape(mean, node.output()->shape());
}

TensorIndices emitReduce(Emitter& e, const Node& node) {
  using enum fb::Reduction;
  static constexpr std::array modes{Sum, Mean, Prod, Min, Max, All};
  const Reduce& op = *node.as<Reduce>();
  if (isGlobalPool(node)) return {averageImages(e, node)};
  TensorIndex x = e.tensor(node.input());
  // The kernel stops at an empty axis, and a count of what was found is often over one.
  if (op.kind == Reduce::Sum && node.input()->rank() == 1 && node.input()->dim(0).lowerBound() == 0)
    x = e.add(Kind::Concat, {x, e.constant(Tensor::zeros(node.input()->element(), {1}))});
  // Along any axis but the last, the float maximum starts from the smallest positive number.
  if (op.kind == Reduce::Max && isFloat(node.input()->dtype()) && op.axes != Ints{node.input()->rank() - 1})
    return {e.add(Kind::Neg, {reduce(e, op, Min, e.add(Kind::Neg, {x}))})};
  return {reduce(e, op, modes[op.kind], x)};
}

Verdict judgeArgReduce(const Node& node) {
  if (node.output()->dtype() == DType::Int32) return {};
  Refusal refused = refusal(Limit::IndexType, "with indices other than int32");
  refused.substitute = DType::Int32;
  return refused;
}

TensorIndices emitArgReduce(Emitter& e, const Node& node) {
  const ArgReduce& op = *node.as<ArgReduce>();
  const bool givesScalar = node.output()->rank() == 0;  // which the kernel cannot
  const Primitive primitive(op.kind == ArgReduce::Max ? Kind::ArgMaxFusion : Kind::ArgMinFusion,
                            fb::CreateArg(e.out(), op.axis, /*top_k=*/1, /*keep_dims=*/givesScalar));
  const TensorIndex index = e.add(primitive, {e.tensor(node.input())}, DType::Int32);
  return {givesScalar ? e.reshape(index, {}) : index};
}

Verdict judgeTopK(const Node& node) {
  return node.as<TopK>()->largest ? Verdict() : refusal(Limit::Attribute, "for the smallest elements");
}

TensorIndices emitTopK(Emitter& e, const Node& node) {
  const TopK& op = *node.as<TopK>();
  const TensorIndices inputs{e.tensor(node.input()), e.sizeTensor({op.count})};
  return e.addAll({Kind::TopKFusion, fb::CreateTopK(e.out(), /*sorted=*/true, op.axis, /*largest=*/1)}, inputs,
                  typesOf(node.outputs()));
}

Verdict judgeCumSum(const Node& node) {
  const bool isBroken = node.as<CumSum>()->reverse && !isFloat(node.input()->dtype());
  return isBroken ? refusal(Limit::Attribute, "backwards on integers") : Verdict();
}

TensorIndices emitCumSum(Emitter& e, const Node& node) {
  const CumSum& op = *node.as<CumSum>();
  return {e.add({Kind::CumSum, fb::CreateCumSum(e.out(), op.exclusive, op.reverse)},
                {e.tensor(node.input()), e.sizeTensor({op.axis})})};
}

}  // namespace

bool isGlobalPool(const Node& node) {
  const auto* op = node.as<Reduce>();
  return op && op->kind == Reduce::Mean && node.input()->rank() == 4 && op->axes == Ints{1, 2};
}

std::vector<Spelling> selectionSpellings() {
  return {{&kindOf<Gather>, plain, 7, judgeGather, emitGather},
          {&kindOf<GatherNd>, plain, 7, judgeGatherNd, emitGatherNd},
          {&kindOf<ScatterNd>, numbers, 7, judgeScatterNd, emitScatterNd},
          {&kindOf<NonZero>, bools, highestRank, [](const Node& node) { return checkRank(node, 1, highestRank); },
           emitNonZero},
          {&kindOf<BatchedNms>, floats, 3, judgeBatchedNms, emitBatchedNms},
          {&kindOf<NonMaxSuppression>, floats, 2, judgeSuppression, nullptr},
          {&kindOf<Reduce>, unchecked, highestRank, judgeReduce, emitReduce},
          {&kindOf<ArgReduce>, numbers, 4, judgeArgReduce, emitArgReduce},
          {&kindOf<TopK>, numbers, highestRank, judgeTopK, emitTopK},
          {&kindOf<CumSum>, numbers, highestRank, judgeCumSum, emitCumSum}};
}

}  // namespace ferry::mindspore
