// The CPU kernels of MNN.
#include <algorithm>
#include <array>

#include "formats/mnn/write/int8.h"
#include "formats/mnn/write/packing.h"
#include "formats/mnn/write/runtimes.h"
#include "ops/assembly.h"
#include "ops/linear.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "rewrite/analysis/emptiness.h"

namespace ferry::mnn {
namespace {

constexpr int mostAxes = 9;

constexpr TypeSet numbers = f32 | i32;
constexpr TypeSet coded = q8 | qu8;
constexpr TypeSet movable = numbers | boolean;
constexpr TypeSet castable = movable | f16 | i8 | u8 | i16 | u16 | i64 | u64;

constexpr auto kernels = std::to_array<Kernel>({
    {"ABS FLOOR CEIL SQRT RSQRT RECIPROCAL EXP LOG SIN COS TAN ASIN ACOS ATAN SINH COSH TANH ASINH ACOSH ATANH", f32},
    {"ERF SIGMOID SILU HARDSWISH BNLL GELU_STANDARD ReLU ReLU6 PReLU POW ATAN2", f32},
    {"SQUARE MINIMUM MAXIMUM SquaredDifference", f32},  // on x86, integers pass through floats
    {"NEG SIGN ADD SUB REALDIV MOD", numbers},
    {"LESS_EQUAL GREATER GREATER_EQUAL", numbers},
    {"LESS", i32},
    {"MUL", f32 | boolean},
    {"EQUAL", i32 | boolean},
    {"NOTEQUAL", movable},
    {"FLOORDIV BITWISE_AND BITWISE_OR BITWISE_XOR", i32},
    {"LOGICALOR Where", boolean},
    {.ops = "Select", .types = movable, .subject = 1},
    {"Cast", castable},
    {"FloatToInt8", f32},
    {"Int8ToFloat", coded},
    {"ConvInt8 DepthwiseConvInt8", q8},

    {"Identity Shape If While", anyType},
    {"Reshape", movable | coded | i8 | u8},
    {"Transpose SliceTf StridedSlice Concat", movable | coded},
    {"Squeeze BroadcastTo Tile Padding GatherV2 Reduction", movable},
    {.ops = "ScatterNd", .types = movable, .subject = 3},
    {"Range Pack GatherElements", i32},
    {"TopKV2", numbers},
    {"ArgMax ArgMin CumSum", f32},

    {"ConvertTensor", f32 | coded},
    {"Pooling", f32},  // on x86, the int8 kernel misreads the coding
    {"Convolution ConvolutionDepthwise Deconvolution DeconvolutionDepthwise Interp GridSample Scale", f32},
    {"MatMul Softmax LayerNorm LSTM RNN RNNSequenceGRU", f32},
});

bool isBeyondInt32(const Term& term) {
  if (!term.constant() || !isInteger(term.dtype()) || byteSize(term.dtype()) < 8) return false;
  const int64_t lowest = isUnsigned(term.dtype()) ? 0 : INT32_MIN;
  return std::ranges::any_of(term.constant()->ints(), [&](int64_t n) { return n < lowest || n > INT32_MAX; });
}

// The kernels that move or compare integers know nothing of scales.
bool changesScale(const Call& call) {
  const auto differs = [&](const Term* term) {
    return !term->holdsSizes && term->element() != call.output().element();
  };
  return touchesQuantized(call) && (!isCoded(call.output().element()) || std::ranges::any_of(call.inputs, differs));
}

// Floats get their cure as they are packed.
bool mayMisplaceCodedChannels(const Call& call) {
  if (!call.input().isQuantized() || call.input().rank() != 4) return false;
  const Ints permutation = call.input(1).constant()->ints();
  const Shape& before = call.input().shape();
  const Shape& after = call.output().shape();
  return mayPassForChannelsLast(before, before, permutation) ||
         mayPassForChannelsLast(after, after, inverse(permutation));
}

bool hasWindowInPadding(const Call& call) {
  const auto* op = call.spells<Pool>();
  return op && std::ranges::any_of(Ints{0, 1}, [&](int64_t axis) {
           return std::max(op->window.padBefore[axis], op->window.padAfter[axis]) >= op->kernel[axis];
         });
}

// One copy has three strides: one for each padded axis, and one for each run of other axes that follows one.
bool repeatsAlongTooManyAxes(const Call& call) {
  const Pad& op = *call.spells<Pad>();
  int strides = 0;
  bool followsPadded = false;
  for (size_t axis = 0; axis < op.before.size(); ++axis) {
    const bool isPadded = op.before[axis] != 0 || op.after[axis] != 0;
    if (isPadded || followsPadded) ++strides;
    followsPadded = isPadded;
  }
  return op.mode != Pad::Mode::Constant && strides > 3;
}

bool broadcastsLastChoice(const Call& call) {
  const Term& last = call.input(2);
  return call.output().value && last.shape() != call.output().shape() && elementCount(last.shape()) != 1;
}

bool broadcastsFirstFloats(const Call& call) {
  const Dim count = elementCount(call.input().shape());
  return isFloat(call.input().dtype()) && (call.output().value || call.spells<Binary>()) && count != 1 &&
         count != elementCount(call.output().shape());
}

// The kernel has a path for fewer classes than a vector has lanes, which lie further apart than that.
bool mayOverflowSoftmax(const Call& call) {
  constexpr int64_t fewestLanes = 4;
  constexpr int64_t mostLanes = 16;
  const Shape& shape = call.input().shape();
  const int64_t axis = call.integer("axis");
  return shape[axis].lowerBound() < mostLanes &&
         elementCount(part(shape, axis + 1, std::ssize(shape))).upperBound() > fewestLanes;
}

Terms fromMaximum(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  return out.again(call, {binary(out, "SUB", x, reduce(out, fb::ReductionMode::Max, x, {call.integer("axis")}, true))});
}

bool broadcastsDynamicBatches(const Call& call) {
  const auto batchOf = [](const Term& x) { return part(padded(x.shape(), mostAxes), 0, mostAxes - 2); };
  const Shape first = batchOf(call.input(0));
  const Shape second = batchOf(call.input(1));
  return hasDynamicShape(call) && first != second && elementCount(first) != 1 && elementCount(second) != 1;
}

bool mayGetNothing(const Call& call) { return !axesThatMayBeZero(*call.node, call.input().shape()).empty(); }

bool mayReduceNothing(const Call& call) {
  const auto* op = call.spells<Reduce>();
  return op && std::ranges::any_of(op->axes,
                                   [&](int64_t axis) { return mayBeZero(*call.node, call.node->input()->dim(axis)); });
}

bool maySumNoProducts(const Call& call) {
  return mayBeZero(*call.node, call.input().type.dim(call.spells<MatMul>()->transposeA ? -2 : -1));
}

bool mayAskForZero(const Call& call) {
  if (const Constant* sizes = call.input(1).constant()) return contains(sizes->ints(), 0);
  return call.node && !axesThatMayBeZero(*call.node, call.output().shape()).empty();
}

// A 0 is a size only in a tensor that is tagged as TensorFlow's are. A sum takes the tag of its first operand.
Terms withLiteralZeros(Speller& out, const Call& call) {
  Term* zeros = out.constant(Tensor::zeros(DType::Int32, {call.output().rank()}));
  zeros->attributes = {{"format", fb::Format::NHWC}};
  return out.again(call, {call.inputs[0], binary(out, "ADD", zeros, call.inputs[1])});
}

bool isCodedConstant(const Term& term) { return term.constant() && !isEmbedded(term) && isCoded(term.element()); }

Term* intoCoding(Speller& out, Term* x) {
  return fromIntegers(out, out.constant(x->constant()->relabelled(x->dtype())), x->element());
}

bool isCodedEnd(const Call& end) { return isCoded(end.input().element()); }

Terms codedInput(Speller& out, const Call& end) {
  Term* given = end.inputs[0];
  const Element element = std::exchange(given->type.element, given->dtype());
  return {fromIntegers(out, given, element)};
}

Terms plainOutput(Speller& out, const Call& end) { return {toIntegers(out, end.inputs[0])}; }

constexpr auto quirks = std::to_array<Quirk>({
    {"input output", [](const Call& end) { return end.input().dtype() == DType::Other; }, noAnswer,
     "cannot take or give this type", ran},
    {"input output", [](const Call& end) { return end.input().type.isRanked() && end.input().rank() > mostAxes; },
     noAnswer, "allows 9 axes", ran},
    {"input", isCodedEnd, codedInput, "has its own coding of int8", ran},
    {"output", isCodedEnd, plainOutput, "has its own coding of int8", ran},
    ofInputs<isCodedConstant, intoCoding>("*", "has its own coding of int8", ran),
    {"*",
     [](const Call& call) { return call.anyInput(isBeyondInt32); },
     {Limit::ElementType, DType::Int32},
     "has no integers beyond int32",
     ran},

    {"Reshape Transpose SliceTf StridedSlice Concat", changesScale, Limit::Quantization,
     "keeps the scale of its operand", ran},
    {"Transpose", mayMisplaceCodedChannels, Limit::Quantization, "takes another axis for the packed channels",
     "OpCommonUtils.cpp"},
    {"MatMul Convolution ConvolutionDepthwise", [](const Call& call) { return call.output().isQuantized(); },
     Limit::Quantization, "gives floats", ran},
    {"GatherV2 ScatterNd ArgMax ArgMin",
     hasWideIndices,
     {Limit::IndexType, DType::Int32},
     "has only int32 indices",
     ran},
    {"Pooling", hasWindowInPadding, Limit::Padding, "repeats the edge in a window of only padding", "CPUPool.hpp"},
    {"Padding", mirrorsTooFar, Limit::Attribute, "mirrors an axis only once", ran},
    {"Padding", repeatsAlongTooManyAxes, Limit::Attribute, "mirrors or repeats along only three axes",
     "GeometryCrop.cpp"},
    {"NOTEQUAL LESS_EQUAL GREATER GREATER_EQUAL", broadcastsFirstFloats, Limit::Broadcast,
     "compares the bits of floats if it broadcasts its first operand", "GeometryBinary.cpp"},
    {"Softmax", mayOverflowSoftmax, fromMaximum, "forgets to subtract the maximum of a few classes", "CPUSoftmax.cpp"},
    {"MatMul", broadcastsDynamicBatches, Limit::Broadcast, "keeps the offsets of its batches when sizes change", ran},
    {"Select", broadcastsLastChoice, Limit::Broadcast, "does not broadcast its last operand", "GeometrySelect.cpp"},

    {"Reshape", mayAskForZero, withLiteralZeros, "takes a 0 for the size that its operand has there", ran},
    {"Padding", mayGetNothing, Limit::EmptyTensor, "leaves the padding of an empty tensor unwritten", ran},
    {"Reduction Pooling", mayReduceNothing, Limit::EmptyTensor, "crashes on an empty axis", ran},
    {"MatMul", maySumNoProducts, Limit::EmptyTensor, "leaves a sum of no products unwritten", ran},
});

}  // namespace

const Runtime cpu{.name = "MNN", .kernels = kernels, .quirks = quirks, .maxRank = mostAxes};

}  // namespace ferry::mnn
