// The CPU backend of onert, ONE's runtime, on plain numbers. onert_integers.cpp adds the quantized ones.
//
// onert plans memory once for the tensors whose shapes are fixed. Any other is "dynamic" in its terms, as is all that
// follows from one, and is sized and allocated at each run.
#include <algorithm>
#include <array>

#include "base/words.h"
#include "formats/tflite/write/runtimes.h"
#include "ir/core_ops.h"
#include "ops/convolution.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "rewrite/analysis/emptiness.h"
#include "rewrite/analysis/loops.h"
#include "rewrite/analysis/run_time_sizes.h"

namespace ferry::tflite {
namespace {

constexpr TypeSet numbers = f32 | i32 | i64;
constexpr TypeSet bytes = i8 | u8 | q8 | qu8;
constexpr TypeSet held = numbers | boolean | bytes;

// Past these ranks it mostly gives wrong numbers instead of an error.
constexpr auto kernels = std::to_array<Kernel>({
    {"ABS FLOOR ROUND SQRT RSQRT SQUARE EXP LOG SIN COS TANH LOGISTIC ELU GELU RELU RELU6 LEAKY_RELU DIV", f32},
    {"NEG ADD SUB MUL CONCATENATION SPLIT", numbers},
    {"LOGICAL_NOT", boolean},
    {"FLOOR_DIV MINIMUM SUM REDUCE_PROD REDUCE_MAX", f32 | i32, 4},
    {"FLOOR_MOD", f32 | i64, 4},
    {"POW MAXIMUM SELECT_V2 MEAN BATCH_MATMUL L2_NORMALIZATION", f32, 4},
    {"SQUARED_DIFFERENCE SLICE PAD PADV2", f32, 4, 1},
    {"EQUAL NOT_EQUAL", numbers | boolean, 4},
    {"LESS LESS_EQUAL GREATER GREATER_EQUAL", numbers, 4},
    {"LOGICAL_AND LOGICAL_OR REDUCE_ALL REDUCE_ANY", boolean, 4},
    {"CAST", numbers | boolean},  // it takes uint8, but gives the tensor a type that other kernels then refuse
    {"ARG_MAX ARG_MIN GATHER", f32 | i32},
    {"RESHAPE SQUEEZE", held, maximumRank},
    {"FILL", numbers},
    {"RANGE", i32},
    {"TRANSPOSE", f32 | i32, 6, 1},
    {"BROADCAST_TO", f32 | i32, 5},
    {"STRIDED_SLICE", numbers, 5, 1},
    {"TILE", f32, 6, 1},
    {"SPACE_TO_BATCH_ND", f32, 4, 4},
    {"ONE_HOT FULLY_CONNECTED CONV_2D DEPTHWISE_CONV_2D MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR SOFTMAX", f32},
    {"IF WHILE SHAPE", anyType, maximumRank},
});

// Types and attributes

bool isOneOf(TypeSet types, const Term& term) { return (types & typeSetOf(term.element())) != 0; }

bool hasMissingType(const Call& call) {
  return call.anyTerm([](const Term& term) { return !isOneOf(held, term); });
}

bool givesBytes(const Call& call) { return isOneOf(bytes, call.output()); }

bool dropsOddAxes(const Call& call) {
  const Reduce& op = *call.spells<Reduce>();
  return !op.keepsAxes && call.input().rank() == 4 && op.axes != Ints{3} && op.axes != Ints{1, 2} && op.axes.size() < 3;
}

bool hasComputedBounds(const Call& call) { return !call.input(1).constant() || !call.input(2).constant(); }

bool hasTooManyAxes(const Call& end) { return end.input().type.isRanked() && end.input().rank() > 6; }

bool isDynamicUint8(const Call& end) { return end.input().dtype() == DType::UInt8 && !end.input().type.isStatic(); }

bool padsBySize(const Call& call) {
  const auto varies = [&](size_t axis, int64_t stride) { return stride > 1 && !call.input().shape()[axis].isStatic(); };
  const bool misreadsStrides =
      call.integer("stride_h") != call.integer("stride_w") && isSizedWhileRunning(call.node->input());
  return call.integer("padding") == static_cast<int64_t>(schema::Padding::SAME) &&
         (call.op == "CONV_2D" ? misreadsStrides
                               : varies(1, call.integer("stride_h")) || varies(2, call.integer("stride_w")));
}

// A filter of the image's size with no padding before it is taken for one window. With SAME padding, a filter of 2 has
// a second one. See is_same_height_width in cker's MultithreadedConv.
bool missesSecondWindow(const Call& call) {
  const Shape& image = call.input(0).shape();
  const Shape& filter = call.input(1).shape();
  const bool hasSecond =
      (filter[1] == 2 && call.integer("stride_h") == 1) || (filter[2] == 2 && call.integer("stride_w") == 1);
  return call.integer("padding") == static_cast<int64_t>(schema::Padding::SAME) && hasSecond &&
         !provablyDifferent(image[1], filter[1]) && !provablyDifferent(image[2], filter[2]);
}

// Constants

bool isEmptyConstant(const Term& term) { return term.constant() && term.isEmpty(); }

Term* filledAndCast(Speller& out, Term* empty) {
  if (isOneOf(numbers, *empty)) return filled(out, empty);
  return out.call(empty->type, "CAST", {filled(out, out.variables({empty->type.withElement(DType::Int32)})[0])});
}

bool isConstant(const Term& term) { return term.constant() != nullptr; }

Term* reshapedAlike(Speller& out, Term* x) { return out.call(x->type, "RESHAPE", {x, out.sizes(x->shape())}); }

bool reshapesToScalar(const Call& call) { return givesScalar(call) && call.input(1).constant(); }

Terms squeezed(Speller& out, const Call& call) {
  return {out.call("SQUEEZE", {call.inputs[0]}, {{"squeeze_dims", Ints()}})};
}

// Tensors that turn out to be empty

bool mayBeEmpty(const Call& call, const Term& term) {
  return term.type.isRanked() && !axesThatMayBeZero(*call.node, term.shape()).empty();
}

bool mayReadNothing(const Call& call) { return mayBeEmpty(call, call.input()); }

bool mayGiveNothing(const Call& call) { return mayBeEmpty(call, call.output()); }

bool mayBroadcastToNothing(const Call& call) {
  if (!call.node || !call.output().type.isRanked()) return false;
  const Shape& result = call.output().shape();
  for (const int64_t axis : axesThatMayBeZero(*call.node, result))
    for (const Term* operand : call.inputs)
      if (padded(operand->shape(), std::ssize(result))[axis] == 1) return true;
  return false;
}

bool spreadsOneNumber(const Call& call) {
  return isOneOf(numbers, call.input()) && call.input().type.isRanked() && elementCount(call.input().shape()) == 1;
}

Terms filledWithIt(Speller& out, const Call& call) {
  return {out.call(call.output().type, "FILL", {call.inputs[1], call.inputs[0]})};
}

Terms countedOneTooFar(Speller& out, const Call& call) {
  const Dim count = call.spells<Iota>()->count + 1;
  Term* longer = out.call(Type(DType::Int32, {count}), "RANGE", {out.size(0), out.size(count), out.size(1)});
  return {out.call("STRIDED_SLICE", {longer, out.ints({0}), out.ints({-1}), out.ints({1})}, {{"end_mask", 0}})};
}

bool maySliceNothing(const Call& call) { return call.spells<Slice>() && mayGiveNothing(call); }

bool isBetterAsSlice(const Call& call) {
  const auto* op = call.spells<Slice>();
  if (!op || call.input().rank() > 4 || !allEqual(op->steps, 1)) return false;
  return isOneOf(bytes, call.input()) || (isOneOf(f32, call.input()) && mayGiveNothing(call));
}

Terms slicedPlainly(Speller& out, const Call& call) { return {plainSlice(out, *call.node)}; }

// Infinities and NaN

bool givesFloats(const Call& call) { return call.output().element() == DType::Float32; }

// Such operands need no care, although the source's node that the call is part of meets an infinity.
bool isOrdinary(const Term& term) {
  if (term.isMadeBy("CAST")) return !isFloat(term.maker->input().dtype());
  return term.isMadeBy("SOFTMAX") || term.isMadeBy("BATCH_MATMUL");
}

bool mayClampInfinity(const Call& call) {
  if (!call.meets.infinity || !givesFloats(call)) return false;
  if (call.op == "MUL" && isOrdinary(call.input()) && isOrdinary(call.input(1))) return false;
  const auto activation = static_cast<schema::Activation>(call.integer("fused_activation_function"));
  return activation == schema::Activation::NONE || activation == schema::Activation::RELU;
}

// Unlike MUL, LEAKY_RELU lets an infinity through.
Term* scaledFreely(Speller& out, Term* x, double factor) {
  const auto scaledIfNegative = [&](Term* y) { return out.call(x->type, "LEAKY_RELU", {y}, {{"alpha", factor}}); };
  const auto negated = [&](Term* y) { return out.call(x->type, "NEG", {y}); };
  return negated(scaledIfNegative(negated(scaledIfNegative(x))));
}

Term* halved(Speller& out, Term* x) {
  if (!isOrdinary(*x) || mayBeEmpty(*x->maker, *x)) return scaledFreely(out, x, 0.5);
  const Attributes plainly{{"fused_activation_function", schema::Activation::NONE}};
  return out.call(x->type, "MUL", {x, out.scalar(0.5, DType::Float32)}, plainly);
}

// Half of the result only reaches the largest float if the whole is infinite, as doubling then makes it.
Terms halvedThenDoubled(Speller& out, const Call& call) {
  Terms inputs = call.inputs;
  const size_t addend = hasWord("ADD SUB", call.op) ? 1 : 2;
  for (const size_t slot : {size_t{0}, addend})
    if (slot < inputs.size() && inputs[slot]) inputs[slot] = halved(out, inputs[slot]);
  return {scaledFreely(out, out.again(call, inputs)[0], 2)};
}

Terms overflowedAfterwards(Speller& out, const Call& call) {
  return {scaledFreely(out, scaledFreely(out, out.again(call, call.inputs)[0], 2), 0.5)};
}

bool mayDropNan(const Call& call) { return call.meets.nan && givesFloats(call) && !call.input().constant(); }

Terms keepingNan(Speller& out, const Call& call) {
  Term* first = call.inputs[0];
  if (call.input(1).constant()) return out.again(call, {call.inputs[1], first});
  Term* isNan = out.call(first->type.withElement(DType::Bool), "NOT_EQUAL", {first, first});
  return {out.call(call.output().type, "SELECT_V2", {isNan, first, out.again(call, call.inputs)[0]})};
}

// Memory, branches and loops

// A copy of any type and rank, which is dynamic since its shape is given as a tensor.
Term* madeDynamic(Speller& out, Term* x) { return out.call(x->type, "RESHAPE", {x, shapeAtRunTime(out, x)}); }

Terms dynamicCopy(Speller& out, const Call& call) { return {madeDynamic(out, call.inputs[0])}; }

bool copiesBytes(const Call& call) { return givesBytes(call) && call.input().element() == call.output().element(); }

bool mayBeShared(const Term& term) { return term.constant() || term.maker; }

// The weights stay shared in the file.
Term* ownCopy(Speller& out, Term* x) {
  return x->constant() ? out.constant(*x->constant(), x->name) : castAlike(out, x);
}

bool hasOpenShape(const Term& term) { return !term.type.isStatic(); }

bool isResultOfBranch(const Call& end) { return end.spells<If>() != nullptr; }

bool isDynamicSlice(const Call& end) { return end.input().isMadeBy("SLICE") && hasOpenShape(end.input()); }

constexpr std::string_view ran = "run in onert 0.1.0";
constexpr std::string_view reductions = "SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_ALL REDUCE_ANY";

constexpr auto quirks = std::to_array<Quirk>({
    {"CAST", copiesBytes, dynamicCopy, "cannot copy bytes", ran},
    {"CAST", givesBytes, Limit::ElementType, "cannot give this type", ran},
    {"CAST IF WHILE", hasMissingType, noAnswer, "has no tensors of this type", ran},
    {"input output", hasMissingType, noAnswer, "has no tensors of this type", ran},
    {"input output", hasTooManyAxes, noAnswer, "crashes on more than 6 axes there", ran},
    {"input", isDynamicUint8, Limit::DynamicShape, "cannot be given its size from Python", ran},
    {reductions, dropsOddAxes, Limit::Attribute, "cannot drop these axes of an image", ran},
    {"CONV_2D", [](const Call& call) { return call.spells<Conv>()->groups > 1; }, Limit::Groups, "is wrong with groups",
     ran},
    {"CONV_2D DEPTHWISE_CONV_2D MAX_POOL_2D AVERAGE_POOL_2D", padsBySize, Limit::Padding,
     "misplaces SAME padding on a dynamic tensor", ran},
    {"CONV_2D", missesSecondWindow, Limit::Padding, "is wrong for SAME padding of an image of its filter's size", ran},
    {"DEPTHWISE_CONV_2D", [](const Call& call) { return call.input(1).shape()[3].value() > 4832; }, Limit::Op,
     "hangs on so many channels", ran},
    {"FULLY_CONNECTED", hasBlockWeights, withWideWeights, "has no weights in blocks", ran},
    {"EMBEDDING_LOOKUP", nullptr, withWideWeights, "is missing", ran},
    {"FULLY_CONNECTED", [](const Call& call) { return call.integer("keep_num_dims") != 0; }, ranksFrom(2, 2),
     "ignores keep_num_dims", ran},
    {"GATHER", [](const Call& call) { return call.integer("batch_dims") > 0; }, Limit::Attribute,
     "is wrong with batch axes", ran},
    {"ONE_HOT", hasWideIndices, {Limit::IndexType, DType::Int32}, "is wrong for int64", ran},
    {"ONE_HOT", [](const Call& call) { return !call.input(1).constant(); }, Limit::Op, "is wrong with a dynamic depth",
     ran},
    {"STRIDED_SLICE", hasComputedBounds, Limit::Attribute, "is wrong with computed bounds", ran},
    {"BROADCAST_TO", spreadsOneNumber, filledWithIt, "is slow and lacks int64, unlike FILL", ran},

    {"RESHAPE", reshapesToScalar, squeezed, "crashes on a scalar's shape, which is a constant without data", ran},
    ofInputs<isEmptyConstant, filledAndCast>("*", "crashes on a constant without data", ran),
    ofInputs<isConstant, reshapedAlike>("BATCH_MATMUL", "refuses a constant factor, but takes a copy of one", ran),

    {"ADD SUB MUL DIV POW FLOOR_DIV FLOOR_MOD MINIMUM MAXIMUM SQUARED_DIFFERENCE EQUAL NOT_EQUAL LESS LESS_EQUAL "
     "GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR SELECT_V2",
     mayBroadcastToNothing, Limit::Broadcast, "takes 1 for the broadcast of the sizes 0 and 1", ran},
    {reductions, mayReadNothing, Limit::EmptyTensor, "crashes on an empty tensor", ran},
    {"SOFTMAX TRANSPOSE", mayReadNothing, Limit::EmptyTensor, "fails on an empty tensor", ran},
    {"ONE_HOT SQUARED_DIFFERENCE L2_NORMALIZATION", mayReadNothing, Limit::Op, "fails on an empty tensor", ran},
    {"RANGE", mayGiveNothing, countedOneTooFar, "fails on an empty range", ran},
    {"STRIDED_SLICE", isBetterAsSlice, slicedPlainly, "lacks bytes and empty results, unlike SLICE", ran},
    {"STRIDED_SLICE", maySliceNothing, Limit::Attribute, "takes one element where it should take none", ran},

    {"ADD SUB MUL DIV REDUCE_MAX MAX_POOL_2D AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED",
     mayClampInfinity, halvedThenDoubled, "gives the largest float for an infinity", ran},
    {"POW", mayClampInfinity, overflowedAfterwards, "gives the largest float for an infinity", ran},
    {"MINIMUM MAXIMUM", mayDropNan, keepingNan, "drops a NaN in its first operand", ran},

    ofInputs<mayBeShared, ownCopy>(
        "IF WHILE", "mixes up the constants, and loses the tensors, that it shares with plain operators", ran),
    ofInputs<hasOpenShape, madeDynamic>("IF", "works out the shapes in both branches, unless they are dynamic", ran),
    {"result", isResultOfBranch, dynamicCopy, "plans for the shape that the first branch gives", ran},
    {"WHILE", [](const Call& call) { return !isDoWhile(*call.node); }, Limit::Attribute,
     "fails in later runs once it has made no pass", ran},
    {"output result", [](const Call& end) { return end.input().isRead; }, copied,
     "reuses its memory once the last operator has read it", ran},
    {"output result", isDynamicSlice, copied, "fails on the -1 that the result of a SLICE needs", ran},
});

}  // namespace

const Runtime onertOnPlainNumbers{.kernels = kernels, .quirks = quirks};

}  // namespace ferry::tflite
