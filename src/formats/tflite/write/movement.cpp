// Spellings of the ops that move, pick or make elements.
#include <algorithm>
#include <array>

#include "formats/tflite/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/blocks.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/random.h"
#include "ops/shaping.h"
#include "rewrite/analysis/values.h"

namespace ferry::tflite {
namespace {

using enum Code;

// [count, 2]
Value* pairsOf(SubgraphWriter& out, const Shape& before, const Shape& after) {
  Shape pairs;
  for (size_t axis = 0; axis < before.size(); ++axis) pairs.insert(pairs.end(), {before[axis], after[axis]});
  return out.sizes(pairs, DType::Int32, Ints{std::ssize(before), 2});
}

// FULLY_CONNECTED flattens its input by itself, so an integer model that relies on that keeps its operators.
bool isImplied(const Node& reshape) {
  const Value* rows = reshape.output();
  if (!reshape.is<Reshape>() || !rows->isQuantized() || rows->rank() != 2 || rows->uses().size() != 1) return false;
  const auto [user, slot] = rows->uses()[0];
  return user && user->is<Dense>() && slot == 0 && user->origin == reshape.origin;
}

void emitTranspose(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input(), out.ints(node.as<Transpose>()->permutation)});
}

void emitBroadcast(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input(), out.ints(node.as<Broadcast>()->shape)});
}

void emitTile(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input(), out.ints(node.as<Tile>()->repeats)});
}

void emitConcat(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, operandsOf(node.inputs()),
          schema::CreateConcatenationOptions(out.builder, narrow(node.as<Concat>()->axis)));
}

Choice chooseSplit(const Node& node) {
  const Shape& sizes = node.as<Split>()->sizes;
  return sizes == Shape(sizes.size(), sizes[0]) ? SPLIT : SPLIT_V;
}

void emitSplit(SubgraphWriter& out, Code code, const Node& node) {
  const Split& op = *node.as<Split>();
  const int32_t count = narrow(std::ssize(op.sizes));
  if (code == SPLIT)
    return out.add(code, {out.scalar(op.axis), node.input()}, schema::CreateSplitOptions(out.builder, count));
  out.add(code, {node.input(), out.ints(op.sizes), out.scalar(op.axis)},
          schema::CreateSplitVOptions(out.builder, count));
}

Choice choosePad(const Node& node) {
  const Pad& op = *node.as<Pad>();
  if (op.mode == Pad::Mode::Constant) return isZero(node.input(1)) ? PAD : PADV2;
  if (op.mode != Pad::Mode::Reflect && op.mode != Pad::Mode::Symmetric) return lacks(Limit::Attribute, "such padding");
  for (size_t axis = 0; axis < op.before.size(); ++axis) {
    const Dim room = node.input()->shape()[axis] - (op.mode == Pad::Mode::Reflect ? 1 : 0);
    if (less(room, max(op.before[axis], op.after[axis])) == 1)
      return lacks(Limit::Attribute, "padding that mirrors twice");
  }
  return MIRROR_PAD;
}

void emitPad(SubgraphWriter& out, Code code, const Node& node) {
  const Pad& op = *node.as<Pad>();
  OperandList inputs{node.input(), pairsOf(out, op.before, op.after)};
  if (code == PADV2) inputs.emplace_back(node.input(1));
  const auto mode = op.mode == Pad::Mode::Reflect ? schema::MirrorPadMode::REFLECT : schema::MirrorPadMode::SYMMETRIC;
  out.add(code, inputs, code == MIRROR_PAD ? Options(schema::CreateMirrorPadOptions(out.builder, mode)) : Options());
}

template <class Blocks, Code Only>
Choice chooseBlocks(const Node& node) {
  const int64_t rank = node.input()->rank();
  if ((rank == 3 || rank == 4) && std::ssize(node.as<Blocks>()->block) == rank - 2) return Only;
  return lacks(Limit::Op, "blocks over these axes");
}

template <class Blocks>
void emitBlocks(SubgraphWriter& out, Code code, const Node& node) {
  const Blocks& op = *node.as<Blocks>();
  out.add(code, {node.input(), out.ints(op.block), pairsOf(out, op.before, op.after)});
}

// It dequantizes the rows that it takes, instead of the whole table.
bool isLookup(const Node& node) {
  const Constant* table = weightsOf(node.input());
  if (!table || node.input()->constant() || table->dtype() != DType::Int8 || table->shape().size() != 2) return false;
  const Quantization& parameters = *table->element().quantization;
  return node.as<Gather>()->axis == 0 && node.input(1)->rank() == 1 && node.input(1)->dtype() == DType::Int32 &&
         parameters.axis == 0 && allEqual(parameters.zeroPoints, 0);
}

Choice chooseGather(const Node& node) {
  if (node.as<Gather>()->wraps) return lacks(Limit::NegativeIndex, "negative indices");
  return isLookup(node) ? EMBEDDING_LOOKUP : GATHER;
}

void emitGather(SubgraphWriter& out, Code code, const Node& node) {
  const Gather& op = *node.as<Gather>();
  if (code == EMBEDDING_LOOKUP) return out.add(code, {node.input(1), out.weights(node.input()->producer()->input())});
  out.add(code, operandsOf(node.inputs()),
          {schema::CreateGatherOptions(out.builder, narrow(op.axis), narrow(op.batchAxes)), op.batchAxes > 0 ? 5 : 1});
}

Choice chooseGatherNd(const Node& node) {
  if (node.as<GatherNd>()->wraps) return lacks(Limit::NegativeIndex, "negative indices");
  if (node.as<GatherNd>()->batchAxes > 0) return lacks(Limit::Attribute, "GATHER_ND with batch axes");
  return GATHER_ND;
}

Choice chooseScatterNd(const Node& node) {
  const ScatterNd& op = *node.as<ScatterNd>();
  if (op.wraps) return lacks(Limit::NegativeIndex, "negative indices");
  if (op.combine != Combine::Add || !isZero(node.input()))
    return lacks(Limit::Attribute, "SCATTER_ND but a sum onto zeros");
  if (node.input(1)->dtype() != DType::Int32) return lacksIndexType();
  return SCATTER_ND;
}

void emitScatterNd(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input(1), node.input(2), out.ints(node.input()->shape())});
}

void emitOneHot(SubgraphWriter& out, Code code, const Node& node) {
  const OneHot& op = *node.as<OneHot>();
  out.add(code, {node.input(0), out.sizes({op.depth}, DType::Int32, Ints()), node.input(1), node.input(2)},
          schema::CreateOneHotOptions(out.builder, narrow(op.axis)));
}

Choice chooseIota(const Node& node) {
  // Sizes are computed in int32, and RANGE takes its count in the result's type.
  if (node.output()->dtype() == DType::Int32) return RANGE;
  return std::unexpected(Refusal{Limit::ElementType, "a dynamic RANGE is written in int32", DType::Int32});
}

void emitIota(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {out.scalar(0), out.sizes({node.as<Iota>()->count}, DType::Int32, Ints()), out.scalar(1)});
}

void emitShapeOf(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input()}, schema::CreateShapeOptions(out.builder, tensorTypeOf(node.output()->dtype())));
}

void emitRandom(SubgraphWriter& out, Code code, const Node& node) {
  // Seeds of zero ask for a fresh one.
  out.add(code, {out.ints(node.as<RandomUniform>()->shape)}, schema::CreateRandomOptions(out.builder));
}

constexpr auto spellings = std::to_array<Spelling>({
    {&kindOf<Reshape>, always<RESHAPE>, emitReshape},
    {&kindOf<Identity>, always<RESHAPE>, emitReshape},
    {&kindOf<Transpose>, always<TRANSPOSE>, emitTranspose},
    {&kindOf<Broadcast>, always<BROADCAST_TO>, emitBroadcast},
    {&kindOf<Tile>, always<TILE>, emitTile},

    {&kindOf<Concat>, always<CONCATENATION>, emitConcat},
    {&kindOf<Split>, chooseSplit, emitSplit},
    {&kindOf<Pad>, choosePad, emitPad},

    {&kindOf<SpaceToBatch>, chooseBlocks<SpaceToBatch, SPACE_TO_BATCH_ND>, emitBlocks<SpaceToBatch>},
    {&kindOf<BatchToSpace>, chooseBlocks<BatchToSpace, BATCH_TO_SPACE_ND>, emitBlocks<BatchToSpace>},
    {&kindOf<Gather>, chooseGather, emitGather},
    {&kindOf<GatherNd>, chooseGatherNd, emitPlain},
    {&kindOf<ScatterNd>, chooseScatterNd, emitScatterNd},
    {&kindOf<OneHot>, always<ONE_HOT>, emitOneHot},
    {&kindOf<NonZero>, always<WHERE>, emitPlain},
    {&kindOf<Iota>, chooseIota, emitIota},
    {&kindOf<ShapeOf>, always<SHAPE>, emitShapeOf},
    {&kindOf<RandomUniform>, always<RANDOM_UNIFORM>, emitRandom},
});

}  // namespace

void emitReshape(SubgraphWriter& out, Code code, const Node& node) {
  if (isImplied(node)) return out.bind(node.output(), out.tensorOf(node.input()));
  // A scalar's shape would be a constant without data, on which onert crashes.
  if (out.file.isForOnert && node.output()->rank() == 0)
    return out.add(SQUEEZE, {node.input()}, schema::CreateSqueezeOptions(out.builder));
  // Not the result's shape, where a long formula has become a symbol that only the result itself reveals.
  const Shape& shape = node.is<Reshape>() ? node.as<Reshape>()->shape : node.input()->shape();
  out.add(code, {node.input(), out.newShape(shape, DType::Int32)});
}

std::span<const Spelling> movementSpellings() { return spellings; }

}  // namespace ferry::tflite
