// The CPU backend of onert, ONE's runtime.
#include <array>

#include "formats/tflite/write/runtimes.h"
#include "ops/convolution.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace ferry::tflite {
namespace {

constexpr TypeSet numbers = f32 | i32 | i64;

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
    {"CAST", numbers | boolean | u8},
    {"ARG_MAX ARG_MIN GATHER", f32 | i32},
    {"RESHAPE SQUEEZE SHAPE", numbers | boolean | i8 | u8, maximumRank},
    {"FILL", numbers},
    {"RANGE", i32},
    {"TRANSPOSE", f32 | i32, 6, 1},
    {"BROADCAST_TO", f32 | i32, 5},
    {"STRIDED_SLICE", numbers, 5, 1},
    {"TILE", f32, 6, 1},
    {"SPACE_TO_BATCH_ND", f32, 4, 4},
    {"ONE_HOT CONV_2D DEPTHWISE_CONV_2D MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR SOFTMAX", f32},
    {"FULLY_CONNECTED", f32, 2, 2},  // it ignores keep_num_dims
    {"IF WHILE", anyType, maximumRank},
});

bool dropsOddAxes(const Call& call) {
  const Reduce& op = *call.spells<Reduce>();
  return !op.keepsAxes && call.input().rank() == 4 && op.axes != Ints{3} && op.axes != Ints{1, 2} && op.axes.size() < 3;
}

bool hasComputedSizes(const Call& call) {
  return call.anyInput([](const Term& term) { return term.holdsSizes && !term.constant(); });
}

bool hasTooManyAxes(const Call& end) { return end.input().type.isRanked() && end.input().rank() > 6; }

bool canCopy(const Term& term) { return (castable & typeSetOf(term.element())) != 0; }

bool isEmptyConstant(const Term& term) { return term.constant() && term.isEmpty(); }

Term* filled(Speller& out, Term* empty) {
  return out.call(empty->type, "FILL", {out.sizes(empty->shape()), out.constant(Tensor::zeros(empty->element(), {}))});
}

bool isConstant(const Term& term) { return term.constant() != nullptr; }

Term* reshapedAlike(Speller& out, Term* x) { return out.call(x->type, "RESHAPE", {x, out.sizes(x->shape())}); }

bool isReshaped(const Term& term) { return (term.isMadeBy("RESHAPE") || term.isMadeBy("SQUEEZE")) && canCopy(term); }

Term* castAlike(Speller& out, Term* x) { return out.call(x->type, "CAST", {x}); }

bool givesScalar(const Call& call) { return call.output().type.isRanked() && call.output().rank() == 0; }

Terms squeezed(Speller& out, const Call& call) {
  return {out.call("SQUEEZE", {call.inputs[0]}, {{"squeeze_dims", Ints()}})};
}

bool mayStartAtEnd(const Call& call) {
  const Slice& op = *call.spells<Slice>();
  if (call.input().element() != DType::Float32 || call.input().rank() > 4 || !allEqual(op.steps, 1)) return false;
  for (size_t axis = 0; axis < op.shape.size(); ++axis)
    if (op.begin[axis] != 0 && op.shape[axis].lowerBound() < 1) return true;
  return false;
}

Terms slicedPlainly(Speller& out, const Call& call) { return {plainSlice(out, *call.node)}; }

bool isReadAgain(const Call& end) { return end.input().isRead && canCopy(end.input()); }

bool isDynamicSlice(const Call& end) {
  const Term& output = end.input();
  return output.value && output.value->producedBy<Slice>() && !output.type.isStatic() && canCopy(output);
}

constexpr std::string_view ran = "run in onert 0.1.0";

constexpr auto quirks = std::to_array<Quirk>({
    {"CAST", [](const Call& call) { return !((numbers | boolean | u8) & plain(call.output().dtype())); },
     Limit::ElementType, "cannot give this type", ran},
    {"SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_ALL REDUCE_ANY", dropsOddAxes, Limit::Attribute,
     "cannot drop these axes of an image", ran},
    {"CONV_2D", [](const Call& call) { return call.spells<Conv>()->groups > 1; }, Limit::Groups, "is wrong with groups",
     ran},
    {"FULLY_CONNECTED", hasBlockWeights, Limit::Op, "has no weights in blocks", ran},
    {"GATHER", [](const Call& call) { return call.integer("batch_dims") > 0; }, Limit::Attribute,
     "is wrong with batch axes", ran},
    {"ONE_HOT", hasWideIndices, {Limit::IndexType, DType::Int32}, "is wrong for int64", ran},
    {"ONE_HOT", hasComputedSizes, Limit::Op, "is wrong with a dynamic depth", ran},
    {"STRIDED_SLICE", hasComputedSizes, Limit::Attribute, "is wrong with computed bounds", ran},
    {"input output", hasTooManyAxes, noAnswer, "crashes on more than 6 axes there", ran},

    {"RESHAPE", givesScalar, squeezed, "crashes on a scalar's shape, which is a constant without data", ran},
    ofInputs<isEmptyConstant, filled>("*", "crashes on a constant without data", ran),
    ofInputs<isConstant, reshapedAlike>("BATCH_MATMUL", "refuses a constant factor, but takes a copy of one", ran),
    ofInputs<isReshaped, castAlike>("IF WHILE", "misreads a reshaped tensor, which shares its source's memory", ran),
    {"STRIDED_SLICE", mayStartAtEnd, slicedPlainly, "takes the last element where it should take none", ran},
    {"output result", isReadAgain, copied, "reuses its memory once the last operator has read it", ran},
    {"output result", isDynamicSlice, copied, "fails on the -1 that the result of a SLICE needs", ran},
});

}  // namespace

const Runtime onert{.name = "onert",
                    .kernels = kernels,
                    .quirks = quirks,
                    .maxRank = 6,
                    .lenientProfile = "one",
                    .keepsState = false,
                    .runsEverySignature = false,  // and it fails on dynamic axes in the others
                    .readsInnerShapes = false,    // it finds them by itself, and fails on most tensors that have a -1
                    .readsLargeFiles = false};    // it crashes on weights that follow the flatbuffer

}  // namespace ferry::tflite
