// Quirks of the way in which the runtime infers shapes and layouts, which concern many primitives alike.
#include <algorithm>
#include <array>

#include "formats/mindspore/write/runtimes.h"
#include "ir/core_ops.h"
#include "ops/binary.h"
#include "ops/convolution.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/resampling.h"
#include "ops/shaping.h"

namespace ferry::mindspore {
namespace {

// Whether sizes in the node's attributes are elements of a tensor, rather than the sizes of one.
bool readsSizesFromData(const Node& node) {
  return std::ranges::any_of(node.anchors(), [](const Value* anchor) { return anchor->producedBy<ReadSizes>(); });
}

// A Gather does the same without inferring shapes at each run.
bool slicesFromData(const Call& call) {
  const auto* op = call.spells<Slice>();
  for (size_t axis = 0; op && axis < op->shape.size(); ++axis)
    if (!op->shape[axis].isStatic() && op->shape[axis] != call.node->input()->shape()[axis]) return false;
  return op && readsSizesFromData(*call.node) && !isStatic(op->begin);
}

bool isUnwatched(const Call& call, size_t slot) {
  return call.input(slot).holdsSizes && !call.input(slot).constant() && (slot > 0 || call.inputs.size() == 1);
}

bool hasUnwatchedSizes(const Call& call) {
  const auto holds = [&](int64_t slot) { return isUnwatched(call, slot); };
  return std::ranges::any_of(sequence(0, std::ssize(call.inputs)), holds) && readsSizesFromData(*call.node);
}

Terms withWatchedSizes(Speller& out, const Call& call) {
  Terms inputs = call.inputs;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!isUnwatched(call, slot)) continue;
    Term& sizes = call.input(slot);
    if (!sizes.substitute) sizes.substitute = watched(out, &sizes);
    inputs[slot] = sizes.substitute;
  }
  return out.again(call, inputs);
}

// Whether the node's kernel, or one that it leads to, insists that its input is tagged NHWC.
bool checksFormat(const Node& node) {
  if (const auto* binary = node.as<Binary>()) return binary->kind == Binary::PRelu;
  if (const auto* mean = node.as<Reduce>()) return mean->kind == Reduce::Mean && mean->axes == Ints{1, 2};
  return node.is<Conv>() || node.is<ConvTranspose>() || node.is<Pool>() || node.is<Resize>() ||
         node.is<DepthToSpace>() || node.is<SpaceToDepth>() || node.is<LocalResponseNorm>() || !node.subgraphs.empty();
}

// Two permutations tag their result NCHW. Later tensors inherit the tag, and image kernels refuse it.
bool mistagsImage(const Call& transposition) {
  constexpr int farthestLookAhead = 1000;
  const Ints permutation = transposition.input(1).constant()->ints();
  if (permutation != Ints{0, 3, 1, 2} && permutation != Ints{0, 2, 1}) return false;
  // What follows a nested block is not known here.
  if (transposition.depth > 0) return true;
  int distance = 0;
  for (const Node* node = transposition.node; node; node = node->next())
    if (checksFormat(*node) || ++distance > farthestLookAhead) return true;
  return false;
}

Terms withOneMoreAxis(Speller& out, const Call& transposition) {
  const Ints permutation = transposition.input().rank() == 4 ? Ints{0, 1, 4, 2, 3} : Ints{0, 1, 3, 2};
  Term* moved = transpose(out, unsqueezeFirst(out, transposition.inputs[0]), permutation);
  return {out.call("Squeeze", {moved}, {{"axes", Ints{0}}})};
}

Terms squeezed(Speller& out, const Call& call) { return {out.call("Squeeze", {call.inputs[0]})}; }

bool followsSquareTranspose(const Call& call) {
  const Term& x = call.input();
  return x.isMadeBy("Transpose") &&
         std::ranges::equal(x.shape(), x.maker->input().shape(), std::not_fn(provablyDifferent));
}

Terms onUnsqueezed(Speller& out, const Call& call) { return withFirst(out, call, unsqueezeFirst(out, call.inputs[0])); }

constexpr auto quirks = std::to_array<Quirk>({
    {"StridedSlice", slicesFromData, Limit::DynamicShape, "keeps the first index that it was given", ran},
    {"Reshape", [](const Call& call) { return call.input(1).isEmpty(); }, squeezed, "never returns a scalar", ran},
    {"Reshape", followsSquareTranspose, onUnsqueezed, "deletes a Transpose before it that keeps its shape", ran},
    {"Transpose", mistagsImage, withOneMoreAxis, "tags its result NCHW", ran},
    {"Reshape BroadcastTo TileFusion StridedSlice PadFusion Range UniformReal Resize TopKFusion NonMaxSuppression",
     hasUnwatchedSizes, withWatchedSizes, "keeps the shape of its first run", ran},
});

}  // namespace

// The runtime does notice new shapes. So the copy descends from tensors whose lengths are the elements' remainders, by
// moduli that together tell all int32 values apart.
Term* watched(Speller& out, Term* sizes) {
  const Ints moduli{1627, 1637, 1657};
  const int64_t count = elementCount(sizes->shape()).value();
  const int64_t total = count * std::ssize(moduli);
  Term* column = reshape(out, sizes, {count, 1});
  Term* remainders = reshape(out, out.call("FloorMod", {column, out.ints(moduli)}), {total});
  Term* ruler = out.ints(sequence(0, moduli.back()));
  Terms marks = out.add(Types(total, Type::unranked(DType::Int32)), "Split", {remainders},
                        {{"count", total}, {"sizes", Ints(total, 1)}})
                    .outputs;
  for (Term*& mark : marks) mark = out.call(Type::unranked(DType::Bool), "LessEqual", {ruler, mark});
  for (Term*& mark : marks) mark = out.call(Type::unranked(DType::Int32), "Where", {mark});
  Term* whole = out.call("Concat", joined(Terms{column}, marks));
  return reshape(out, out.call("StridedSlice", {whole, out.ints({0, 0}), out.ints({count, 1}), out.ints({1, 1})}),
                 sizes->shape());
}

const Runtime shapeInference{.name = "MindSpore Lite", .quirks = quirks};

}  // namespace ferry::mindspore
