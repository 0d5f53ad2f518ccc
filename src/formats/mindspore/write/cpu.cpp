// The CPU kernels of MindSpore Lite. Many forms that the schema can hold crash there or give wrong numbers: the few
// that are listed here, and those in quirks/.
#include <algorithm>
#include <array>

#include "formats/mindspore/write/runtimes.h"

namespace ferry::mindspore {
namespace {

constexpr TypeSet numbers = f32 | i32;
constexpr TypeSet movable = numbers | boolean;
constexpr TypeSet endTypes = movable | i64 | i8 | u8 | q8 | qu8;

// Left out: Round takes halves away from zero in a vector's tail, Rsqrt keeps 12 bits, Reciprocal stops the run at a
// zero and Sqrt at a negative number, Softplus saturates at 88, and the float FloorMod can be off by a whole divisor.
// The int8 Softmax overflows from a scale of 1/8 and on long rows, and its threads share one sum.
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
    {"Cast", endTypes | f16 | f64},
    {"QuantDTypeCast", f32 | i8 | q8 | qu8},

    {"Reshape Squeeze Unsqueeze Concat", movable | q8},
    {"Reshape", i64},  // the int32 shape picks the kernel, which copies bytes
    {"Transpose", movable | i8 | u8 | q8 | qu8, 6, 1},
    {"BroadcastTo TileFusion Gather GatherNd", movable, 7},
    {"StridedSlice", numbers | i64 | i8 | q8, 7},
    {"ScatterNdUpdate TensorScatterAdd", numbers, 7},
    {"Split TopKFusion CumSum", numbers},
    {"PadFusion", f32 | q8, 6},
    {"Shape", endTypes & ~boolean},
    {"Range UniformReal", i32},
    {"ReduceFusion", movable},
    {"ArgMaxFusion ArgMinFusion", numbers, 4},

    {"Conv2DFusion MaxPoolFusion AvgPoolFusion Resize DepthToSpace", f32 | q8},
    {"Conv2dTransposeFusion SpaceToDepth LRN LSTM NonMaxSuppression", f32},
    {"LayerNormFusion", f32, 4},
    {"MatMulFusion", f32, 0, 2},
    {"DynamicQuant", f32},
    {"FullConnection", q8, 4, 2},
    {"Softmax LogSoftmax", f32, 5},
    {"Switch Call PartialFusion", anyType, maximumRank},
});

bool lacksCast(const Call& call) {
  // A float64 is held as a float32, and must not be taken for more than that.
  if (call.input().dtype() == DType::Float64 && !isFloat(call.output().dtype())) return true;
  const DType from = storedAs(call.input().element()).dtype;
  if (call.input().element() == call.output().element()) return false;
  TypeSet results = touchesQuantized(call) ? 0 : f32;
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

bool hasTooManyAxes(const Call& end) { return end.input().type.isRanked() && end.input().rank() > 8; }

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

bool overrunsRegisters(const Call& call) {
  return call.input().shape()[1].lowerBound() < 2 && call.integer("hidden_size") % 8 != 0;
}

bool hasComputedWeights(const Call& call) {
  return !call.input(1).constant() || !call.input(2).constant() || !call.input(3).constant();
}

bool suppressesSeveral(const Call& call) { return call.input(1).shape()[0] != 1 || call.input(1).shape()[1] != 1; }

Terms onIntegers(Speller& out, const Call& call) {
  return withFirst(out, call, cast(out, call.inputs[0], DType::Int32));
}

// For int64 and plain bytes, whose copies the rules turn into casts that fold away.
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

constexpr auto quirks = std::to_array<Quirk>({
    {"input output", [](const Call& end) { return !(endTypes & typeSetOf(end.input().element())); }, noAnswer,
     "cannot take or give this type", ran},
    {"input output", hasTooManyAxes, noAnswer, "allows 8 axes", ran},
    {"Cast", lacksCast, Limit::ElementType, "does not go between these types", ran},
    {"AddFusion SubFusion MulFusion DivFusion", ignoresActivation, Limit::Activation, "ignores its activation", ran},
    {"PowFusion", broadcastsPower, Limit::Broadcast, "does not broadcast", ran},
    {"PReLUFusion", isOddPRelu, Limit::Op, "takes only images of fixed size, with a constant slope for each channel",
     ran},
    {"PReLUFusion", hasSlopesAcross, Limit::Axis, "has its slopes along the last axis", ran},
    {"Where", broadcastsSelection, Limit::Broadcast, "does not broadcast", ran},
    {"Where", selectsBools, {Limit::ElementType, DType::Int32}, "does not choose among bools", ran},
    {"PadFusion", mirrorsTooFar, Limit::Attribute, "mirrors an axis only once", ran},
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

    {"Shape", [](const Call& call) { return call.input().dtype() == DType::Bool; }, onIntegers, "crashes on bools",
     ran},
    {"output", [](const Call& end) { return end.input().constant() != nullptr; }, computedOutput,
     "cannot give a constant", ran},
});

}  // namespace

const Runtime mindSporeLite{.name = "MindSpore Lite", .kernels = kernels, .quirks = quirks, .maxRank = 8};

}  // namespace ferry::mindspore
