// Spellings of the ops that move, pick or make elements.
#include "formats/tflite/write/spelling.h"
#include "ir/block_weights.h"
#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/blocks.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/random.h"
#include "ops/shaping.h"
#include "ops/squeezing.h"
#include "rewrite/analysis/layers.h"
#include "rewrite/analysis/values.h"

namespace ferry::tflite {
namespace {

// [count, 2]
Term* pairsOf(Speller& out, const Shape& before, const Shape& after) {
  Shape pairs;
  for (size_t axis = 0; axis < before.size(); ++axis) pairs.insert(pairs.end(), {before[axis], after[axis]});
  return out.sizes(pairs, Ints{std::ssize(before), 2});
}

// FULLY_CONNECTED flattens its input by itself, so an integer model that relies on that keeps its operators.
bool isImplied(const Node& reshape) {
  const Value* rows = reshape.output();
  if (!reshape.is<Reshape>() || !rows->isQuantized() || rows->rank() != 2 || rows->uses().size() != 1) return false;
  const auto [user, slot] = rows->uses()[0];
  return user && user->is<Dense>() && slot == 0 && user->origin == reshape.origin;
}

Spelled reshape(Speller& out, const Node& node) {
  if (isImplied(node)) return out.input();
  // Not the result's shape, where a long formula has become a symbol that only the result itself reveals.
  const Shape& shape = node.is<Reshape>() ? node.as<Reshape>()->shape : node.input()->shape();
  return out.call("RESHAPE", {out.input(), out.newShape(shape)});
}

Spelled squeezeAll(Speller& out, const Node& /*node*/) {
  return out.call("SQUEEZE", {out.input()}, {{"squeeze_dims", Ints()}});
}

Spelled transpose(Speller& out, const Node& node) {
  return out.call("TRANSPOSE", {out.input(), out.ints(node.as<Transpose>()->permutation)});
}

Spelled broadcast(Speller& out, const Node& node) {
  return out.call("BROADCAST_TO", {out.input(), out.sizes(node.as<Broadcast>()->shape)});
}

Spelled tile(Speller& out, const Node& node) {
  return out.call("TILE", {out.input(), out.sizes(node.as<Tile>()->repeats)});
}

Spelled join(Speller& out, const Node& node) {
  return out.call("CONCATENATION", out.inputs(), {{"axis", node.as<Concat>()->axis}});
}

Spelled split(Speller& out, const Node& node) {
  const Split& op = *node.as<Split>();
  const Attributes count{{"num_splits", op.sizes.size()}};
  if (op.sizes == Shape(op.sizes.size(), op.sizes[0]))
    return out.addWhole("SPLIT", {out.size(op.axis), out.input()}, count).outputs;
  return out.addWhole("SPLIT_V", {out.input(), out.sizes(op.sizes), out.size(op.axis)}, count).outputs;
}

Spelled pad(Speller& out, const Node& node) {
  const Pad& op = *node.as<Pad>();
  Term* amounts = pairsOf(out, op.before, op.after);
  if (op.mode == Pad::Mode::Constant)
    return isZero(node.input(1)) ? out.call("PAD", {out.input(), amounts})
                                 : out.call("PADV2", {out.input(), amounts, out.input(1)});
  const bool reflects = op.mode == Pad::Mode::Reflect;
  if (!reflects && op.mode != Pad::Mode::Symmetric) return lacks(Limit::Attribute, "such padding");
  for (size_t axis = 0; axis < op.before.size(); ++axis) {
    const Dim room = node.input()->shape()[axis] - (reflects ? 1 : 0);
    if (less(room, max(op.before[axis], op.after[axis])) == 1)
      return lacks(Limit::Attribute, "padding that mirrors twice");
  }
  return out.call("MIRROR_PAD", {out.input(), amounts},
                  {{"mode", reflects ? schema::MirrorPadMode::REFLECT : schema::MirrorPadMode::SYMMETRIC}});
}

template <class Blocks>
Spelled blocks(Speller& out, const Node& node) {
  const Blocks& op = *node.as<Blocks>();
  const int64_t rank = node.input()->rank();
  if ((rank != 3 && rank != 4) || std::ssize(op.block) != rank - 2) return lacks(Limit::Op, "blocks over these axes");
  return out.call(node.is<SpaceToBatch>() ? "SPACE_TO_BATCH_ND" : "BATCH_TO_SPACE_ND",
                  {out.input(), out.ints(op.block), pairsOf(out, op.before, op.after)});
}

// Null unless it is stored in a form that EMBEDDING_LOOKUP takes.
Term* compactTable(Speller& out, const Value* value) {
  const Constant* table = weightsOf(value);
  if (!table) return nullptr;
  if (value->constant()) {
    const auto blocks = table->blocks();
    return blocks && blocks->scales.dtype() == DType::Float16 ? stepsOfBlocks(out, value) : nullptr;
  }
  const bool isTaken = table->shape().size() == 2 && isSymmetricByRows(table->element());
  return isTaken ? weights(out, value->producer()->input()) : nullptr;
}

// It dequantizes the rows that it takes, instead of the whole table. Its indices are a vector of int32.
Term* lookUp(Speller& out, const Node& node, Term* table) {
  Term* indices = out.input(1);
  if (indices->dtype() != DType::Int32) indices = out.call(indices->type.withElement(DType::Int32), "CAST", {indices});
  if (indices->rank() == 1) return out.call("EMBEDDING_LOOKUP", {indices, table});
  const Dim count = elementCount(indices->shape());
  indices = out.call(indices->type.withShape({count}), "RESHAPE", {indices, out.ints({-1})});
  Term* rows = out.call({DType::Float32, {count, table->shape()[1]}}, "EMBEDDING_LOOKUP", {indices, table});
  return out.call("RESHAPE", {rows, out.newShape(node.output()->shape())});
}

Spelled gather(Speller& out, const Node& node) {
  const Gather& op = *node.as<Gather>();
  if (op.wraps) return lacks(Limit::NegativeIndex, "negative indices");
  const bool takesRows = op.axis == 0 && node.input(1)->type().isRanked();
  if (Term* table = takesRows ? compactTable(out, node.input()) : nullptr) return lookUp(out, node, table);
  return out.call("GATHER", out.inputs(), {{"axis", op.axis}, {"batch_dims", op.batchAxes}});
}

Spelled gatherNd(Speller& out, const Node& node) {
  if (node.as<GatherNd>()->wraps) return lacks(Limit::NegativeIndex, "negative indices");
  if (node.as<GatherNd>()->batchAxes > 0) return lacks(Limit::Attribute, "GATHER_ND with batch axes");
  return out.call("GATHER_ND", out.inputs());
}

Spelled scatterNd(Speller& out, const Node& node) {
  const ScatterNd& op = *node.as<ScatterNd>();
  if (op.wraps) return lacks(Limit::NegativeIndex, "negative indices");
  if (op.combine != Combine::Add || !isZero(node.input()))
    return lacks(Limit::Attribute, "SCATTER_ND but a sum onto zeros");
  return out.call("SCATTER_ND", {out.input(1), out.input(2), out.sizes(node.input()->shape())});
}

Spelled oneHot(Speller& out, const Node& node) {
  const OneHot& op = *node.as<OneHot>();
  return out.call("ONE_HOT", {out.input(0), out.size(op.depth), out.input(1), out.input(2)}, {{"axis", op.axis}});
}

Spelled nonZero(Speller& out, const Node& /*node*/) { return out.call("WHERE", out.inputs()); }

// Sizes are computed in int32, and RANGE takes its count in the result's type.
Spelled count(Speller& out, const Node& node) {
  if (node.output()->dtype() != DType::Int32)
    return Refusal{Limit::ElementType, "a dynamic RANGE is written in int32", DType::Int32};
  return out.call("RANGE", {out.size(0), out.size(node.as<Iota>()->count), out.size(1)});
}

Spelled shape(Speller& out, const Node& node) {
  return out.call("SHAPE", out.inputs(), {{"out_type", tensorTypeOf(node.output()->dtype())}});
}

// A seed of zero asks for a fresh one.
Spelled random(Speller& out, const Node& node) {
  return out.call("RANDOM_UNIFORM", {out.sizes(node.as<RandomUniform>()->shape)}, {{"seed", 0}});
}

}  // namespace

std::vector<Spelling> movementSpellings() {
  return {{&kindOf<Reshape>, reshape},
          {&kindOf<Identity>, reshape},
          {&kindOf<SqueezeAll>, squeezeAll},
          {&kindOf<Transpose>, transpose},
          {&kindOf<Broadcast>, broadcast},
          {&kindOf<Tile>, tile},
          {&kindOf<Concat>, join},
          {&kindOf<Split>, split},
          {&kindOf<Pad>, pad},
          {&kindOf<SpaceToBatch>, blocks<SpaceToBatch>},
          {&kindOf<BatchToSpace>, blocks<BatchToSpace>},
          {&kindOf<Gather>, gather},
          {&kindOf<GatherNd>, gatherNd},
          {&kindOf<ScatterNd>, scatterNd},
          {&kindOf<OneHot>, oneHot},
          {&kindOf<NonZero>, nonZero},
          {&kindOf<Iota>, count},
          {&kindOf<ShapeOf>, shape},
          {&kindOf<RandomUniform>, random}};
}

}  // namespace ferry::tflite
