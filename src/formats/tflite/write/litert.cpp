// LiteRT's builtin kernels, as measured. What only its latest releases added (half-precision arithmetic, higher ranks)
// is left out where a lowering does as well, so that the files also run on the releases that apps ship.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/words.h"
#include "formats/tflite/detection_options.h"
#include "formats/tflite/write/runtimes.h"
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ir/symbols.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/convolution.h"
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "ops/streaming.h"
#include "ops/unary.h"
#include "rewrite/analysis/loops.h"
#include "rewrite/analysis/rescaling.h"
#include "rewrite/analysis/values.h"

namespace ferry::tflite {
namespace {

// Plain 8-bit integers abort the arithmetic and comparison kernels, which take them for quantized ones.
constexpr TypeSet numbers = f32 | i32 | i64;
constexpr TypeSet bytes = i8 | u8 | q8 | qu8;
constexpr TypeSet ordered = numbers | bytes | i16 | q16;
constexpr TypeSet movable = ordered | boolean;
constexpr TypeSet anyQuantized = q8 | qu8 | q16;
constexpr TypeSet reals = f32 | anyQuantized;

// Left out for quantized integers: DIV overflows wherever the quotient is small, REDUCE_PROD rounds after each factor,
// and the table of the int16 LOG is too coarse near zero.
constexpr auto kernels = std::to_array<Kernel>({
    {"ABS", f32 | i32 | q8 | q16},
    {"NEG CUMSUM REDUCE_PROD", numbers},
    {"SIGN", f32 | f64 | i32},
    {"FLOOR CEIL ROUND SQUARE SIN COS", f32},
    {"SQRT RSQRT EXP", f32 | q8 | q16},
    {"TANH LOGISTIC GELU RELU RELU6 LEAKY_RELU SOFTMAX", reals},
    {"HARD_SWISH RELU_N1_TO_1 RELU_0_TO_1 LOG_SOFTMAX", f32 | q8 | qu8},
    {"ELU LOG", f32 | q8},
    {"LOGICAL_NOT REDUCE_ALL REDUCE_ANY", boolean},

    {"ADD SUB MUL SUM MEAN", numbers | anyQuantized},
    {"DIV", f32 | i32, 5},
    {"FLOOR_DIV POW", f32 | i32, 4},
    {"FLOOR_MOD", numbers, 4},
    {"MINIMUM MAXIMUM", ordered, 5},
    {"SQUARED_DIFFERENCE", f32 | i32 | q8, 4},
    {"PRELU L2_NORMALIZATION", f32 | q8 | qu8, 4},
    {"ATAN2", f32 | f64},
    {"EQUAL NOT_EQUAL", numbers | boolean | q8 | qu8, 4},
    {"LESS LESS_EQUAL GREATER GREATER_EQUAL", numbers | q8 | qu8, 4},
    {"LOGICAL_AND LOGICAL_OR", boolean, 4},
    {"BITWISE_XOR RIGHT_SHIFT", i8 | i16 | i32 | u8 | u16 | u32, 4},
    {.ops = "SELECT_V2", .types = movable | u32, .maxRank = 5, .subject = 1},

    {"CAST", castable, maximumRank},
    {"BITCAST", anyType},
    {"QUANTIZE", reals | q32},
    {"DEQUANTIZE", f16 | anyQuantized},

    {"REDUCE_MIN REDUCE_MAX TOPK_V2 SPLIT_V", ordered},
    {"ARG_MAX ARG_MIN", f32 | i32 | boolean | bytes},

    {"RESHAPE SQUEEZE", anyType & ~plain(DType::Other), maximumRank},
    {"SHAPE", anyType, maximumRank},
    {"RANGE RANDOM_UNIFORM", i32},
    {.ops = "FILL", .types = numbers | q8 | q16, .subject = 1},
    {"TRANSPOSE GATHER GATHER_ND", movable},
    {"BROADCAST_TO", movable | f64 | u16 | u32 | u64, 8},
    {"STRIDED_SLICE", movable | u32, 5, 1},
    {"SLICE", movable, 5, 1},
    {"TILE", numbers | boolean | bytes, 6, 1},
    {"CONCATENATION", movable | u32},
    {.ops = "SPLIT", .types = ordered, .subject = 1},
    {"PAD PADV2", ordered, 5, 1},
    {"MIRROR_PAD", numbers | bytes | q16, 6, 1},
    {"DYNAMIC_UPDATE_SLICE", numbers | boolean | i8 | q8},
    {"DEPTH_TO_SPACE SPACE_TO_DEPTH", numbers | bytes},
    {"SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", ordered & ~i16},
    {.ops = "EMBEDDING_LOOKUP", .types = q8, .subject = 1},
    {.ops = "SCATTER_ND", .types = numbers, .subject = 1},
    {.ops = "ONE_HOT", .types = numbers | boolean | i8 | u8, .subject = 2},
    {"WHERE", boolean, 6, 1},

    {"CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR", reals},
    {.ops = "TRANSPOSE_CONV", .types = reals, .subject = 2},
    {"CONV_3D RFFT2D PACK NON_MAX_SUPPRESSION_V5", f32},
    {.ops = "CONV_3D_TRANSPOSE", .types = f32, .subject = 2},
    {"RESIZE_NEAREST_NEIGHBOR", reals | i8 | u8 | i16},
    {"BATCH_MATMUL", f32 | q8 | q16, 5},
    {"LOCAL_RESPONSE_NORMALIZATION", f32, 4, 4},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", f32 | q8 | q16},
    {"SVDF", f32 | q8},
    {"REAL IMAG", plain(DType::Other)},
    {detectionOpName, f32 | qu8},
    {"IF WHILE CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE", anyType, maximumRank},
});

// Kernels disagree about tensors without elements, so only those that copy may see one.
bool computesOnEmptyTensor(const Call& call) {
  const bool isCopy = call.op == "CAST" && call.input().element() == call.output().element();
  return call.anyInput([](const Term& term) { return term.isEmpty() && !term.holdsSizes; }) && !isCopy &&
         !hasWord("RESHAPE SQUEEZE SHAPE IF WHILE", call.op);
}

// Whether the result has the scale that the kernel writes it with, where that is fixed.
bool hasItsFixedScale(std::string_view op, const Element& x, const Element& y) {
  const double steps = highestOf(y.dtype) - lowestOf(y.dtype) + 1;
  const auto spans = [&](double low, double width) {
    const Quantization& given = *y.quantization;
    return std::abs((given.scales[0] * steps / width) - 1) < 1e-3 &&
           static_cast<double>(given.zeroPoints[0]) == lowestOf(y.dtype) - (low / width * steps);
  };
  if (op == "SOFTMAX" || op == "LOGISTIC") return x.dtype == DType::Int16 ? spans(-1, 2) : spans(0, 1);
  if (op == "L2_NORMALIZATION" || (op == "TANH" && x.dtype == DType::Int16)) return spans(-1, 2);
  return op != "LOG_SOFTMAX" || spans(-255.0 / 16, 16);
}

// These copy or compare stored integers, and never rescale them.
bool needsOneScale(const Call& call) {
  if (call.op == "CONCATENATION") return call.output().dtype() != DType::UInt8;
  if (hasWord("MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", call.op)) return true;
  const Traits traits = call.node->op().traits();
  return call.output().dtype() != DType::Bool && (traits.onlyMoves || traits.onlyCompares);
}

bool hasUnusableScales(const Call& call) {
  if (!touchesQuantized(call) || !call.node || call.outputs.empty()) return false;
  const Node& node = *call.node;
  // Those that mix types check them in their spellings.
  if (node.op().kind().seesQuantization || node.op().traits().isLayer || node.is<FusedLstm>() || node.is<Svdf>() ||
      hasWord("BATCH_MATMUL DEQUANTIZE EMBEDDING_LOOKUP", call.op) || call.op == detectionOpName)
    return false;
  Values data;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot)
    if (node.op().holdsData(slot)) data.push_back(node.input(slot));
  const Element& result = node.output()->element();
  if (result.isQuantized() || isFloat(result.dtype)) data.push_back(node.output());
  const Element& first = data[0]->element();
  const bool isShared = needsOneScale(call);
  for (const Value* value : data) {
    const Element& element = value->element();
    if (!element.isPerTensor() || (isShared && element != first)) return true;
    if (element.dtype != first.dtype)
      return call.op != "SOFTMAX" || element.dtype != DType::Int16 || !hasItsFixedScale(call.op, first, element);
    if (!isShared && element.dtype == DType::Int16 && element.quantization->zeroPoints[0] != 0) return true;
    if (!isShared && element.quantization->bits != 0 && !value->constant()) return true;
  }
  return result.isQuantized() && !hasItsFixedScale(call.op, first, result);
}

// A sum's operands are shifted left by 15 or 20 bits, and halved.
bool overflowsRescaling(const Call& call) {
  return rescalesTooFar(*call.node, call.output().dtype() == DType::Int16 ? 0x1p14 : 0x1p19);
}

// Each side is rounded to 256ths, by a factor that must be below 1.
bool comparesCoarsely(const Call& call) {
  const Element& element = call.input().element();
  if (!element.isQuantized()) return false;
  const double scale = element.quantization->scales[0];
  return element != call.input(1).element() || scale < 0x1p-8 || scale >= 1;
}

// The table has one entry for each 128 codes, and is off by a quarter of their rise where it bends or saturates.
bool interpolatesCoarsely(const Call& call) {
  if (call.input().dtype() != DType::Int16 || !call.input().isQuantized() || !call.output().isQuantized()) return false;
  const double result = call.output().element().quantization->scales[0];
  const double steepest = call.op == "EXP" ? 0x1p15 * result : 1;
  return steepest * call.input().element().quantization->scales[0] > 8 * result;
}

bool sumsTooManyInt16(const Call& call) {
  return call.input().dtype() == DType::Int16 &&
         elementCount(permuted(call.input().shape(), call.spells<Reduce>()->axes)).upperBound() > 0x1'0000;
}

bool isShiftedInt16(const Element& element) {
  return element.dtype == DType::Int16 && element.quantization->zeroPoints[0] != 0;
}

bool cannotRequantize(const Call& call) {
  const Element& from = call.input().element();
  const Element& to = call.output().element();
  TypeSet results = anyQuantized;
  if (from.dtype == DType::Int16) results = q8 | q16 | q32;
  if (from.dtype == DType::Int32) results = q8 | q16;
  const bool shiftsInt16 = from.dtype == to.dtype && (isShiftedInt16(from) || isShiftedInt16(to));
  return !(results & typeSetOf(to)) || to.quantization->bits != 0 || shiftsInt16 ||
         (from.isQuantized() && (to.isPerAxis() || from.isPerAxis()));
}

bool cannotDequantize(const Call& call) {
  const Element& from = call.input().element();
  return isShiftedInt16(from) || (from.dtype == DType::Int16 && from.isPerAxis());
}

// Norms add an epsilon first.
bool mayMeetZero(const Call& call) {
  const Value* x = call.node->input();
  if (const auto* clip = x->producedBy<Clip>()) return clip->range.min <= 0 && !x->isQuantized();
  const auto isPositive = [](const Value* term) { return term->constant() && term->constant()->uniformValue() > 0; };
  const bool isRaised = (isMadeBy(x, Binary{Binary::Add}) || isMadeBy(x, Binary{Binary::Max})) &&
                        std::ranges::any_of(x->producer()->inputs(), isPositive);
  return !isRaised && !x->isQuantized();
}

bool isGroupedDynamicRange(const Call& call) {
  return call.spells<Conv>()->groups > 1 && !call.input().isQuantized() && call.input(1).isQuantized();
}

bool mayNotFit(const Call& call) {
  return call.input().rank() > 0 && call.input(1).shape()[0].isStatic() &&
         !provablyAtMost(call.input(1).shape()[0], call.input().shape()[0]);
}

bool hasMixedTypes(const Call& call) {
  const auto isOdd = [](const Term& term) {
    return term.element() != DType::Float32 && (term.dtype() != DType::UInt8 || term.element().isPerAxis());
  };
  return call.anyInput(isOdd) || call.input().dtype() != call.input(2).dtype() || call.output().isQuantized();
}

bool lacksVariable(const Call& call) {
  return !call.anyInput([](const Term& term) { return integerIn(term.attributes, "is_variable") != 0; });
}

bool findsItsSizeWhileRunning(const Call& end) {
  const Term& output = end.input();
  if (!output.type.isRanked() || output.type.isStatic() || !(castable & typeSetOf(output.element()))) return false;
  if (!output.value || !output.value->producer()) return false;  // another cure has copied it already
  const Node& producer = *output.value->producer();
  if (!producer.subgraphs.empty() || producer.is<NonZero>()) return true;
  const auto dependsOnData = [&](const Dim& symbol) {
    return !findAnchor(producer.graph(), producer.graph().first(), symbol);
  };
  return !producer.op().symbols().empty() && std::ranges::any_of(symbolsOf({output.type}), dependsOnData);
}

bool changesSize(const Node& loop, size_t slot) {
  const Graph& body = *loop.subgraphs[1];
  return slot < loop.outputs().size() && body.inputs()[slot]->type() != body.outputs()[slot]->type();
}

// The kernels of a subgraph check their operands' sizes before the condition is known, and a guard on those sizes then
// comes too late. A tensor that is only appended to needs no guard.
bool mayFailSizeChecks(const Call& end) {
  const Value& argument = *end.input().value;
  if (argument.type().isStatic() || argument.dtype() == DType::Other) return false;
  if (end.spells<While>() && !changesSize(*end.node, inputSlotOf(&argument))) return false;
  return std::ranges::any_of(argument.uses(), [&](const Use& use) {
    const Node* user = use.node;
    return user && !user->is<Identity>() && !(end.spells<While>() && user->is<Concat>());
  });
}

// All kernels after one whose result has no known size are checked only once they run. The CAST hides the size.
Terms withUnknownSize(Speller& out, const Call& end) {
  Term* x = end.inputs[0];
  return {out.call(x->type, "RESHAPE", {x, castAlike(out, shapeAtRunTime(out, x))})};
}

constexpr std::string_view ran = "run in LiteRT 2.4.1";

constexpr auto quirks = std::to_array<Quirk>({
    {"*", computesOnEmptyTensor, Limit::EmptyTensor, "is not reliable on tensors without elements", ran},
    {"CAST", [](const Call& call) { return !(castable & plain(call.output().dtype())); }, Limit::ElementType,
     "cannot give this type", ran},
    {"PRELU", [](const Call& call) { return call.input().shape() != call.output().shape(); }, Limit::Op,
     "cannot grow its input", ran},
    {"ATAN2", [](const Call& call) { return call.input().shape() != call.input(1).shape(); }, Limit::Broadcast,
     "does not broadcast", ran},
    {"RSQRT", mayMeetZero, Limit::Op, "gives NaN for zero in XNNPACK", ran},
    {"FLOOR_DIV", [](const Call& call) { return isFloat(call.input().dtype()) && meetsInfinity(call); }, Limit::Op,
     "stops the run when it divides by zero", ran},
    {"ONE_HOT", hasWideIndices, {Limit::IndexType, DType::Int32}, "reads only the low half of an int64", ran},
    {"SCATTER_ND", hasWideIndices, {Limit::IndexType, DType::Int32}, "takes only int32 indices", ran},
    {"BATCH_MATMUL", [](const Call& call) { return call.integer("adj_x") && !touchesQuantized(call); },
     Limit::Attribute, "is far slower with adj_x, which XNNPACK leaves to it", ran},
    {"DYNAMIC_UPDATE_SLICE", mayNotFit, Limit::EmptyTensor, "is checked even in a loop that makes no pass", ran},
    {"WHILE", [](const Call& call) { return !shortVariables(*call.node).empty(); }, Limit::EmptyTensor,
     "misses a variable's change between no row and one", "tflite/kernels/while.cc"},
    {"argument", mayFailSizeChecks, withUnknownSize, "checks its size even where the block does not run",
     "tflite/kernels/if.cc and while.cc"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM SVDF", lacksVariable, noAnswer, "needs a state that goes unchanged from run to run",
     ran},
    {detectionOpName, hasMixedTypes, Limit::Op, "does not take these types", ran},
    {"output", findsItsSizeWhileRunning, copied, "cannot hand it to Python when it is empty", ran},

    {"QUANTIZE", cannotRequantize, Limit::Quantization, "does not take these two types", ran},
    {"DEQUANTIZE", cannotDequantize, Limit::Quantization, "takes int16 with one scale and no zero point", ran},
    {"CONV_2D", isGroupedDynamicRange, Limit::Quantization, "has no groups with integer weights under floats", ran},
    {"EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", comparesCoarsely, Limit::Quantization,
     "aborts on large scales, and takes near numbers for equal", ran},
    {"EXP GELU", interpolatesCoarsely, Limit::Quantization, "of int16 has too coarse a table for these scales", ran},
    {"MEAN SUM", sumsTooManyInt16, Limit::Quantization, "overflows on so many int16", ran},
    {"ADD SUB CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED BATCH_MATMUL", overflowsRescaling,
     Limit::Quantization, "fails on scales that lie so far apart", ran},
    {"*", hasUnusableScales, Limit::Quantization, "does not take these scales and zero points", ran},
});

constexpr auto circleKernels = std::to_array<Kernel>({{"INSTANCE_NORM RMS_NORM", reals}});

bool isInTflite(std::string_view op) {
  const Code* codes = schema::EnumValuesBuiltinOperator();
  while (isCircleOnly(*codes) && nameOf(*codes) != op) ++codes;
  return !isCircleOnly(*codes);
}

}  // namespace

const Runtime liteRt{.name = "LiteRT", .kernels = kernels, .quirks = quirks, .maxRank = 6, .takesKept = isInTflite};

const Runtime oneCompilers{
    .name = "ONE", .kernels = circleKernels, .extends = &liteRt, .maxRank = 6, .takesKept = takesAny};

Terms copied(Speller& out, const Call& end) { return {castAlike(out, end.inputs[0])}; }

bool hasBlockWeights(const Call& call) { return call.input(1).blocks != nullptr; }

Terms withWideWeights(Speller& out, const Call& call) {
  if (call.op == "EMBEDDING_LOOKUP")
    return {out.call(call.output().type, "GATHER", {out.input(0), call.inputs[0]}, {{"axis", 0}})};
  return out.again(call, {call.inputs[0], out.input(1), call.inputs[2]});
}

bool hasActivation(const Call& call) { return call.integer("fused_activation_function") != 0; }

}  // namespace ferry::tflite
