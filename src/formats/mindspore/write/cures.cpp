#include "formats/mindspore/write/cures.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/binary.h"
#include "ops/convolution.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/resampling.h"

namespace ferry::mindspore {
namespace {

bool isUnwatched(const Call& call, size_t slot) {
  return call.input(slot).holdsSizes && !call.input(slot).constant() && (slot > 0 || call.inputs.size() == 1);
}

// Whether the node's kernel, or one that it leads to, insists that its input is tagged NHWC.
bool checksFormat(const Node& node) {
  if (const auto* binary = node.as<Binary>()) return binary->kind == Binary::PRelu;
  if (const auto* mean = node.as<Reduce>()) return mean->kind == Reduce::Mean && mean->axes == Ints{1, 2};
  return node.is<Conv>() || node.is<ConvTranspose>() || node.is<Pool>() || node.is<Resize>() ||
         node.is<DepthToSpace>() || node.is<SpaceToDepth>() || node.is<LocalResponseNorm>() || !node.subgraphs.empty();
}

}  // namespace

bool isBorrowed(const Term& term) { return term.constant() || (term.isEnd && !term.maker); }

Term* detached(Speller& out, Term* x) {
  const DType dtype = x->dtype();
  if (dtype == DType::Int64 || x->element() == DType::UInt8)
    return cast(out, cast(out, x, dtype == DType::Int64 ? DType::Int32 : DType::Float32), dtype);
  if (byteSize(dtype) > 1 || dtype == DType::Bool)
    return x->rank() > 0 ? out.call(x->type, "Concat", {x})
                         : out.call(x->type, "Squeeze", {out.call("BroadcastTo", {x, out.ints({1})})});
  if (x->rank() == 0) return x;
  return x->isQuantized() && dtype == DType::Int8 ? out.call(x->type, "Concat", {x})
                                                  : transpose(out, x, sequence(0, x->rank()));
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

bool readsSizesFromData(const Node& node) {
  return std::ranges::any_of(node.anchors(), [](const Value* anchor) { return anchor->producedBy<ReadSizes>(); });
}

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

Terms computedOutput(Speller& out, const Call& end) {
  const Constant& given = *end.input().constant();
  if (given.dtype() == DType::UInt8) {
    Term* bytes = cast(out, out.constant(given.relabelled(DType::UInt8).converted(DType::Float32)), DType::UInt8);
    bytes->type = given.type();
    return {bytes};
  }
  Term* single = out.constant(given.reshaped(joined(Ints{1}, given.shape())));
  return {out.call(given.type(), "StridedSlice", {single, out.ints({0}), out.ints({1}), out.ints({1})},
                   {{"shrink_mask", 1}})};
}

}  // namespace ferry::mindspore
