// The CPU kernels of MindSpore Lite. Many forms that the schema can hold crash there or give wrong numbers.
#include <algorithm>
#include <array>
#include <numbers>

#include "base/words.h"
#include "formats/mindspore/write/cures.h"
#include "formats/mindspore/write/runtimes.h"
#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "rewrite/analysis/loops.h"
#include "rewrite/analysis/wasteful_convolutions.h"

namespace ferry::mindspore {
namespace {

constexpr TypeSet numbers = f32 | i32;
constexpr TypeSet movable = numbers | boolean;
constexpr TypeSet endTypes = movable | i64 | i8 | u8 | q8 | qu8;

// Left out: Round takes halves away from zero in a vector's tail, Rsqrt keeps 12 bits, Reciprocal stops the run at a
// zero and Sqrt at a negative number, Softplus saturates at 88, and the float FloorMod can be off by a whole divisor.
constexpr auto kernels = std::to_array<Kernel>({
    {"Abs Neg", numbers},
    {"Floor Ceil Square ExpFusion Log Sin Erf", f32},
    {"Activation", f32 | q8},
    {"LogicalNot", boolean},
    {"AddFusion SubFusion MulFusion", numbers | q8, 7},
    {"FloorDiv Mod Minimum Maximum Equal NotEqual Less LessEqual Greater GreaterEqual", numbers, 7},
    {"FloorMod", i32, 7},
    {"DivFusion PowFusion SquaredDifference PReLUFusion", f32, 7},
    {"LogicalAnd LogicalOr", boolean, 7},
    {.ops = "Where", .types = movable, .subject = 1},
    {"Cast", movable | f16 | f64 | plain(DType::BFloat16) | i64 | u8},
    {"QuantDTypeCast", f32 | i8 | q8 | qu8},

    {"Reshape Squeeze Unsqueeze Concat", movable | q8},
    {"Transpose", movable | i8 | u8 | q8 | qu8, 6, 1},
    {"BroadcastTo TileFusion Gather GatherNd", movable, 7},
    {"StridedSlice", numbers | i64 | i8 | q8, 7},
    {"ScatterNdUpdate TensorScatterAdd", numbers, 7},
    {"Split TopKFusion CumSum", numbers},
    {"PadFusion", f32 | q8, 6},
    {"Shape", (endTypes & ~boolean) | f16 | f64},
    {"Range UniformReal", i32},
    {"ReduceFusion", movable},
    {"ArgMaxFusion ArgMinFusion", numbers, 4},

    {"Conv2DFusion MaxPoolFusion AvgPoolFusion Resize DepthToSpace", f32 | q8},
    {"Conv2dTransposeFusion SpaceToDepth LRN LayerNormFusion LSTM NonMaxSuppression", f32},
    {"MatMulFusion", f32, 0, 2},
    {"FullConnection", q8, 4, 2},
    {"Softmax", f32 | q8, 5},
    {"LogSoftmax", f32, 5},
    {"Switch Call PartialFusion", anyType, maximumRank},
});

// A BroadcastTo makes the empty list that a loop fills, and blocks hand it on.
bool touchesEmptyTensor(const Call& call) {
  const auto isEmpty = [](const Term& term) { return term.isEmpty() && !term.holdsSizes; };
  if (!call.node || !call.node->subgraphs.empty() || hasWord("Call PartialFusion Shape", call.op)) return false;
  return call.op == "BroadcastTo" ? call.anyInput(isEmpty) : call.anyTerm(isEmpty);
}

bool lacksCast(const Call& call) {
  const DType from = storedAs(call.input().element()).dtype;
  TypeSet results = f32;
  if (from == DType::Float32) results = movable | i64 | u8;
  if (from == DType::Bool || from == DType::Int64) results = numbers;
  if (from == DType::Int32) results = f32 | i64;
  return !(results & plain(storedAs(call.output().dtype()).dtype));
}

bool ignoresActivation(const Call& call) {
  const bool fuses = call.op == "AddFusion" ? call.input().dtype() != DType::Int32
                                            : call.op == "MulFusion" && isFloat(call.input().dtype());
  return call.integer("activation") != 0 && !fuses;
}

bool holdsOne(const Term& term) { return elementCount(term.shape()) == 1; }

bool broadcastsPower(const Call& call) {
  const Shape& shape = call.output().shape();
  return call.input().shape() != shape || (call.input(1).shape() != shape && !holdsOne(call.input(1)));
}

bool isOddPRelu(const Call& call) {
  const Term& x = call.input();
  return x.rank() != 4 || x.type != call.output().type || !x.type.isStatic() || !call.input(1).constant() ||
         holdsOne(call.input(1));
}

bool hasSlopesAcross(const Call& call) {
  const Dim& channels = call.input().shape().back();
  return call.input(1).shape().back() != channels || elementCount(call.input(1).shape()) != channels;
}

bool broadcastsSelection(const Call& call) {
  if (call.inputs.size() == 1) return false;
  const auto fits = [&](const Term* term) { return term->shape() == call.output().shape() || term->rank() == 0; };
  return call.input().shape() != call.output().shape() || !std::ranges::all_of(call.inputs, fits);
}

bool selectsBools(const Call& call) { return call.inputs.size() > 1 && call.input(1).dtype() == DType::Bool; }

bool mayCoverOnlyPadding(const Call& call) {
  const auto* pool = call.spells<Pool>();
  const auto* conv = call.spells<Conv>();
  if (!pool && !conv) return false;
  const Window& window = pool ? pool->window : conv->window;
  const Ints kernel = pool ? pool->kernel : kernelOf(call.input(1).type);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t widest = std::max(window.padBefore[axis], window.padAfter[axis]);
    const int64_t dilation = window.dilations[axis];
    const bool mayStraddle =
        dilation > 1 && kernel[axis] > 1 && !provablyAtMost(dilation, call.input().shape()[axis + 1]);
    if (widest >= window.reach(axis, kernel[axis]) || (mayStraddle && (window.same || widest > 0))) return true;
  }
  return false;
}

bool isDepthwise(const Call& call) {
  return call.input(1).shape()[0] == call.integer("groups") && call.input(1).shape().back() == 1;
}

bool isGrouped(const Call& call) { return call.integer("groups") > 1 && !isDepthwise(call); }

bool groupsHalfWeights(const Call& call) {
  return isGrouped(call) && call.node->input(1)->producedBy<Dequantize>() && call.input(1).constant();
}

bool groupsOddWeights(const Call& call) {
  return isGrouped(call) && (!call.input(1).constant() || call.input(1).isQuantized());
}

template <bool IsStatic>
bool groupsSamePadding(const Call& call) {
  return isGrouped(call) && call.spells<Conv>()->window.same && call.input().type.isStatic() == IsStatic;
}

// A Gather does the same without inferring shapes at each run.
bool slicesFromData(const Call& call) {
  const auto* op = call.spells<Slice>();
  for (size_t axis = 0; op && axis < op->shape.size(); ++axis)
    if (!op->shape[axis].isStatic() && op->shape[axis] != call.node->input()->shape()[axis]) return false;
  return op && readsSizesFromData(*call.node) && !isStatic(op->begin);
}

bool fillsDynamically(const Call& call) {
  const Pad& op = *call.spells<Pad>();
  return op.mode == Pad::Mode::Constant && !isStatic(joined(op.before, op.after));
}

bool mirrorsTooFar(const Call& call) {
  const Pad& op = *call.spells<Pad>();
  for (size_t axis = 0; axis < op.before.size() && op.mode != Pad::Mode::Constant; ++axis)
    if (max(op.before[axis], op.after[axis]).lowerBound() >= call.input().shape()[axis].upperBound()) return true;
  return false;
}

bool overrunsRegisters(const Call& call) {
  return call.input().shape()[1].lowerBound() < 2 && call.integer("hidden_size") % 8 != 0;
}

bool hasComputedWeights(const Call& call) {
  return !call.input(1).constant() || !call.input(2).constant() || !call.input(3).constant();
}

bool suppressesSeveral(const Call& call) { return call.input(1).shape()[0] != 1 || call.input(1).shape()[1] != 1; }

bool hasShapelessList(const Call& call) {
  if (!call.spells<While>()) return false;
  return std::ranges::any_of(std::span(call.node->inputs()).first(call.node->outputs().size()), [](const Value* first) {
    return first->rank() > 1 && elementCount(part(first->shape(), 1, first->rank())) == 0;
  });
}

bool startsEmptyList(const Call& call) { return call.spells<While>() && !shortVariables(*call.node).empty(); }

bool dividesIntegers(const Call& call) { return call.input().dtype() == DType::Int32; }

// FloorDiv gets a dividend that leaves no remainder, and a second round for what float32 lost.
Terms exactQuotient(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  Term* y = call.inputs[1];
  Term* multiple = out.call("SubFusion", {x, out.call(call.op == "DivFusion" ? "Mod" : "FloorMod", {x, y})});
  Term* quotient = out.call("FloorDiv", {multiple, y});
  if (provablyAtMost(elementCount(call.output().shape()), 3)) return {quotient};
  Term* lost = out.call("SubFusion", {multiple, out.call("MulFusion", {quotient, y})});
  return {out.call("AddFusion", {quotient, out.call("FloorDiv", {lost, y})})};
}

Terms shiftedSine(Speller& out, const Call& call) {
  return {out.call("Sin", {out.call("AddFusion", {call.inputs[0], out.scalar(std::numbers::pi / 2, DType::Float32)})})};
}

Terms withFirst(Speller& out, const Call& call, Term* first) {
  Terms inputs = call.inputs;
  inputs[0] = first;
  return out.again(call, inputs);
}

Terms centredFirst(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  return withFirst(out, call, out.call("SubFusion", {x, reduce(out, fb::Reduction::Mean, x, {x->rank() - 1}, true)}));
}

bool reducesBy(const Call& call, fb::Reduction mode) { return call.integer("mode") == static_cast<int64_t>(mode); }

// A count of what was found is often over such an axis.
bool maySumNothing(const Call& call) {
  const Term& x = call.input();
  return reducesBy(call, fb::Reduction::Sum) && x.type.isRanked() && x.rank() == 1 && x.shape()[0].lowerBound() == 0;
}

Terms withExtraZero(Speller& out, const Call& call) {
  return withFirst(out, call,
                   out.call("Concat", {call.inputs[0], out.constant(Tensor::zeros(call.input().element(), {1}))}));
}

bool findsOuterMaximum(const Call& call) {
  return reducesBy(call, fb::Reduction::Max) && isFloat(call.input().dtype()) &&
         call.spells<Reduce>()->axes != Ints{call.input().rank() - 1};
}

Terms negatedMinimum(Speller& out, const Call& call) {
  const Reduce& op = *call.spells<Reduce>();
  return {out.call("Neg", {reduce(out, fb::Reduction::Min, out.call("Neg", {call.inputs[0]}), op.axes, op.keepsAxes)})};
}

Terms onCopy(Speller& out, const Call& call) { return withFirst(out, call, out.call("Concat", {call.inputs[0]})); }

Terms onDetached(Speller& out, const Call& call) { return withFirst(out, call, detached(out, call.inputs[0])); }

Terms squeezed(Speller& out, const Call& call) { return {out.call("Squeeze", {call.inputs[0]})}; }

bool followsSquareTranspose(const Call& call) {
  const Term& x = call.input();
  return x.isMadeBy("Transpose") &&
         std::ranges::equal(x.shape(), x.maker->input().shape(), std::not_fn(provablyDifferent));
}

Terms onUnsqueezed(Speller& out, const Call& call) { return withFirst(out, call, unsqueezeFirst(out, call.inputs[0])); }

Terms onIntegers(Speller& out, const Call& call) {
  return withFirst(out, call, cast(out, call.inputs[0], DType::Int32));
}

bool meetsSubgraphs(const Call& end) { return withSubgraphs(end.input().value->graph()).size() > 1; }

Terms detachedEnd(Speller& out, const Call& end) { return {detached(out, end.inputs[0])}; }

constexpr auto quirks = std::to_array<Quirk>({
    {"input output", [](const Call& end) { return !(endTypes & typeSetOf(end.input().element())); }, noAnswer,
     "cannot take or give this type", ran},
    {"input output", [](const Call& end) { return end.input().rank() > 8; }, noAnswer, "allows 8 axes", ran},
    {"input output", [](const Call& end) { return end.input().isEmpty(); }, noAnswer,
     "cannot take or give a tensor without elements", ran},
    {"*", touchesEmptyTensor, Limit::EmptyTensor, "fails on an empty tensor", ran},
    {"Cast", lacksCast, Limit::ElementType, "does not go between these types", ran},
    {"AddFusion SubFusion MulFusion DivFusion", ignoresActivation, Limit::Activation, "ignores its activation", ran},
    {"PowFusion", broadcastsPower, Limit::Broadcast, "does not broadcast", ran},
    {"PReLUFusion", isOddPRelu, Limit::Op, "takes only images of fixed size, with a constant slope for each channel",
     ran},
    {"PReLUFusion", hasSlopesAcross, Limit::Axis, "has its slopes along the last axis", ran},
    {"Where", broadcastsSelection, Limit::Broadcast, "does not broadcast", ran},
    {"Where", selectsBools, {Limit::ElementType, DType::Int32}, "does not choose among bools", ran},
    {"Conv2DFusion", groupsHalfWeights, Limit::NotConstant, "takes no half-precision weights in groups", ran},
    {"Conv2DFusion", groupsOddWeights, Limit::Groups, "takes only constant float weights in groups", ran},
    {"Conv2DFusion", groupsSamePadding<true>, Limit::Attribute, "does not work out the padding of its groups", ran},
    {"Conv2DFusion", groupsSamePadding<false>, Limit::Padding, "does not work out the padding of its groups", ran},
    {"Conv2DFusion MaxPoolFusion AvgPoolFusion", mayCoverOnlyPadding, Limit::Padding,
     "reads stray memory for a window that covers only padding", ran},
    {"Conv2dTransposeFusion",
     [](const Call& call) { return isDepthwise(call) && call.spells<ConvTranspose>()->window.isDilated(); },
     Limit::Dilation, "is wrong when it is depthwise and dilated", ran},
    {"StridedSlice", slicesFromData, Limit::DynamicShape, "keeps the first index that it was given", ran},
    {"PadFusion", fillsDynamically, Limit::DynamicShape, "overruns an empty operand, as when a list grows", ran},
    {"PadFusion", mirrorsTooFar, Limit::Attribute, "mirrors an axis only once", ran},
    {"GatherNd", [](const Call& call) { return !call.input(1).type.isStatic(); }, Limit::DynamicShape,
     "stops when there are no indices", ran},
    {"Gather GatherNd ScatterNdUpdate TensorScatterAdd ArgMaxFusion ArgMinFusion",
     hasWideIndices,
     {Limit::IndexType, DType::Int32},
     "has only int32 indices",
     ran},
    {"CumSum", [](const Call& call) { return call.integer("reverse") && !isFloat(call.input().dtype()); },
     Limit::Attribute, "is wrong backwards on integers", ran},
    {"LSTM", overrunsRegisters, Limit::Op, "overruns its buffers on one sequence, unless its size is a multiple of 8",
     ran},
    {"LSTM", hasComputedWeights, Limit::NotConstant, "takes only constant weights", ran},
    {"NonMaxSuppression", suppressesSeveral, Limit::Attribute, "applies its limit to all images and classes together",
     ran},
    {"Call", hasShapelessList, Limit::Attribute, "fails on a list whose elements get their shape within the loop", ran},
    {"Call", startsEmptyList, Limit::EmptyTensor, "fails on a list that starts empty", ran},

    {"DivFusion FloorDiv", dividesIntegers, exactQuotient, "is missing for integers, or truncates and works in float32",
     ran},
    {"Cos", nullptr, shiftedSine, "is a short series, and off by 0.002 near pi", ran},
    {"LayerNormFusion", nullptr, centredFirst,
     "takes the variance as a difference of squares, which is noise far from zero", ran},
    {"ReduceFusion", maySumNothing, withExtraZero, "stops at an empty axis", ran},
    {"ReduceFusion", findsOuterMaximum, negatedMinimum, "starts a maximum along an outer axis from zero", ran},
    {"ScatterNdUpdate TensorScatterAdd", nullptr, onCopy, "writes into its input, whoever else reads it", ran},
    {"Shape", [](const Call& call) { return call.input().dtype() == DType::Bool; }, onIntegers, "crashes on bools",
     ran},
    {"Reshape Squeeze Unsqueeze", [](const Call& call) { return isBorrowed(call.input()); }, onDetached,
     "frees its input", ran},
    {"Reshape", [](const Call& call) { return call.input(1).isEmpty(); }, squeezed, "never returns a scalar", ran},
    {"Reshape", followsSquareTranspose, onUnsqueezed, "deletes a Transpose before it that keeps its shape", ran},
    {"Transpose", mistagsImage, withOneMoreAxis, "tags its result NCHW", ran},
    {"Reshape BroadcastTo TileFusion StridedSlice PadFusion Range UniformReal Resize TopKFusion NonMaxSuppression",
     hasUnwatchedSizes, withWatchedSizes, "keeps the shape of its first run", ran},
    {"input", meetsSubgraphs, detachedEnd, "frees it on entering a subgraph", ran},
    {"output", [](const Call& end) { return end.input().constant() != nullptr; }, computedOutput,
     "cannot give a constant", ran},
});

constexpr std::string_view timed = "timed in MindSpore Lite 2.0.0";

constexpr auto slowForms = std::to_array<Quirk>({
    {"Conv2dTransposeFusion", [](const Call& call) { return hasCheapPhases(*call.node, /*mostGrowth=*/1); }, Limit::Op,
     "is slower than a convolution of its phases", timed},
    {"Conv2DFusion", [](const Call& call) { return sparselySeenAxis(*call.node).has_value(); }, Limit::Attribute,
     "multiplies its padding too", timed},
});

}  // namespace

const Runtime mindSporeLite{.name = "MindSpore Lite", .kernels = kernels, .quirks = quirks, .maxRank = 8};

const Runtime slowKernels{.name = "MindSpore Lite", .severity = Severity::Slow, .quirks = slowForms};

}  // namespace ferry::mindspore
