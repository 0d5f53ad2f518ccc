// LiteRT's builtin kernels, as measured. What only its latest releases added (half-precision arithmetic, higher ranks)
// is left out where a lowering does as well, so that the files also run on the releases that apps ship.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "formats/tflite/write/runtime.h"
#include "ops/binary.h"
#include "ops/reduction.h"
#include "ops/unary.h"
#include "rewrite/analysis/rescaling.h"
#include "rewrite/analysis/values.h"
#include "rewrite/analysis/wasteful_convolutions.h"
#include "rewrite/staging.h"

namespace ferry::tflite {
namespace {

using namespace types;  // NOLINT(google-build-using-namespace): the table would drown in prefixes
using enum Code;

// Plain 8-bit integers abort the arithmetic and comparison kernels, which take them for quantized ones.
constexpr TypeSet numbers = f32 | i32 | i64;
constexpr TypeSet bytes = i8 | u8 | q8 | qu8;
constexpr TypeSet ordered = numbers | bytes | i16 | q16;
constexpr TypeSet movable = ordered | boolean;
constexpr TypeSet bits = i8 | i16 | i32 | u8 | u16 | u32;
constexpr TypeSet castable = numbers | f16 | f64 | bits | boolean;
constexpr TypeSet anyQuantized = f32 | quantizedTypes;

constexpr auto kernels = std::to_array<Kernel>({
    {ABS, f32 | i32 | q8 | q16},
    {NEG, numbers},
    {SIGN, f32 | f64 | i32},
    {FLOOR, f32},
    {CEIL, f32},
    {ROUND, f32},
    {SQRT, f32 | q8 | q16},
    {RSQRT, f32 | q8 | q16},
    {SQUARE, f32},
    {EXP, f32 | q8 | q16},
    {LOG, f32 | q8 | q16},
    {SIN, f32},
    {COS, f32},
    {TANH, anyQuantized},
    {LOGISTIC, anyQuantized},
    {HARD_SWISH, f32 | q8 | qu8},
    {ELU, f32 | q8},
    {GELU, anyQuantized},
    {LOGICAL_NOT, boolean},
    {RELU, anyQuantized},
    {RELU6, anyQuantized},
    {RELU_N1_TO_1, f32 | q8 | qu8},
    {RELU_0_TO_1, f32 | q8 | qu8},
    {LEAKY_RELU, anyQuantized},

    {ADD, numbers | quantizedTypes},
    {SUB, numbers | quantizedTypes},
    {MUL, numbers | quantizedTypes},
    {DIV, f32 | i32 | quantizedTypes, 5},
    {FLOOR_DIV, f32 | i32, 4},
    {FLOOR_MOD, numbers, 4},
    {POW, f32 | i32, 4},
    {MINIMUM, ordered, 5},
    {MAXIMUM, ordered, 5},
    {SQUARED_DIFFERENCE, f32 | i32 | q8, 4},
    {PRELU, f32 | q8 | qu8, 4},
    {ATAN2, f32 | f64},
    {EQUAL, numbers | boolean | quantizedTypes, 4},
    {NOT_EQUAL, numbers | boolean | quantizedTypes, 4},
    {LESS, numbers | quantizedTypes, 4},
    {LESS_EQUAL, numbers | q8 | qu8, 4},
    {GREATER, numbers | q8 | qu8, 4},
    {GREATER_EQUAL, numbers | quantizedTypes, 4},
    {LOGICAL_AND, boolean, 4},
    {LOGICAL_OR, boolean, 4},
    {BITWISE_XOR, bits, 4},
    {RIGHT_SHIFT, bits, 4},
    {SELECT_V2, movable | u32, 5},

    {CAST, castable, maximumRank},
    {BITCAST, all},
    {QUANTIZE, anyQuantized | quantized(DType::Int32)},
    {DEQUANTIZE, f16 | quantizedTypes},

    {SUM, numbers | quantizedTypes},
    {MEAN, numbers | quantizedTypes},
    {REDUCE_PROD, numbers | q8 | q16},
    {REDUCE_MIN, ordered},
    {REDUCE_MAX, ordered},
    {REDUCE_ALL, boolean},
    {REDUCE_ANY, boolean},
    {ARG_MAX, f32 | i32 | boolean | bytes},
    {ARG_MIN, f32 | i32 | boolean | bytes},
    {TOPK_V2, ordered},
    {CUMSUM, numbers},

    {RESHAPE, all & ~plain(DType::Other), maximumRank},
    {SHAPE, all, maximumRank},
    {RANGE, numbers},
    {RANDOM_UNIFORM, f32},
    {TRANSPOSE, movable},
    {BROADCAST_TO, movable | f64 | u16 | u32 | u64, 8},
    {STRIDED_SLICE, movable | u32, 5, 1},
    {SLICE, movable, 5, 1},
    {TILE, numbers | boolean | bytes, 6, 1},
    {CONCATENATION, movable | u32},
    {SPLIT, ordered},
    {SPLIT_V, ordered},
    {PAD, ordered, 5, 1},
    {PADV2, ordered, 5, 1},
    {MIRROR_PAD, numbers | bytes | q16, 6, 1},
    {DYNAMIC_UPDATE_SLICE, numbers | boolean | i8 | q8},
    {DEPTH_TO_SPACE, numbers | bytes},
    {SPACE_TO_DEPTH, numbers | bytes},
    {SPACE_TO_BATCH_ND, ordered & ~i16},
    {BATCH_TO_SPACE_ND, ordered & ~i16},
    {GATHER, movable},
    {GATHER_ND, movable},
    {EMBEDDING_LOOKUP, f32},
    {SCATTER_ND, numbers},
    {ONE_HOT, numbers | boolean | i8 | u8},
    {WHERE, boolean, 6, 1},

    {CONV_2D, anyQuantized},
    {DEPTHWISE_CONV_2D, anyQuantized},
    {TRANSPOSE_CONV, anyQuantized},
    {CONV_3D, f32},
    {CONV_3D_TRANSPOSE, f32},
    {MAX_POOL_2D, anyQuantized},
    {AVERAGE_POOL_2D, anyQuantized},
    {RESIZE_BILINEAR, anyQuantized},
    {RESIZE_NEAREST_NEIGHBOR, anyQuantized | i8 | u8 | i16},
    {FULLY_CONNECTED, anyQuantized},
    {BATCH_MATMUL, f32 | q8 | q16, 5},
    {SOFTMAX, anyQuantized},
    {LOG_SOFTMAX, f32 | q8 | qu8},
    {L2_NORMALIZATION, f32 | q8 | qu8, 4},
    {LOCAL_RESPONSE_NORMALIZATION, f32, 4, 4},

    {UNIDIRECTIONAL_SEQUENCE_LSTM, f32 | q8 | q16},
    {SVDF, f32 | q8},
    {RFFT2D, f32},
    {NON_MAX_SUPPRESSION_V5, f32},
    {CUSTOM, f32 | qu8},
    {IF, all},
    {WHILE, all},
});

// The kernels that write their results with a scale of their own choosing.
bool hasItsFixedScale(Code code, const Element& x, const Element& y) {
  const double steps = highestOf(y.dtype) - lowestOf(y.dtype) + 1;
  const auto spans = [&](double low, double width) {
    const Quantization& given = *y.quantization;
    return std::abs((given.scales[0] * steps / width) - 1) < 1e-3 &&
           static_cast<double>(given.zeroPoints[0]) == lowestOf(y.dtype) - (low / width * steps);
  };
  switch (code) {
    case SOFTMAX:
    case LOGISTIC: return x.dtype == DType::Int16 ? spans(-1, 2) : spans(0, 1);
    case TANH: return x.dtype != DType::Int16 || spans(-1, 2);
    case L2_NORMALIZATION: return spans(-1, 2);
    case LOG_SOFTMAX: return spans(-255.0 / 16, 16);
    default: return true;
  }
}

// These copy or compare stored integers, and never rescale them.
bool needsOneScale(Code code, const Node& node) {
  if (code == CONCATENATION) return node.output()->dtype() != DType::UInt8;
  if (code == MAX_POOL_2D || code == AVERAGE_POOL_2D || code == RESIZE_BILINEAR || code == RESIZE_NEAREST_NEIGHBOR)
    return true;
  const bool rescales = code == RELU || code == RELU6 || code == RELU_N1_TO_1 || code == RELU_0_TO_1;
  return !rescales && node.output()->dtype() != DType::Bool &&
         (node.op().traits().onlyMoves || node.op().traits().onlyCompares);
}

// Those that mix types, whose spellings check them.
bool checksItsOwnTypes(Code code, const Node& node) {
  return node.op().kind().seesQuantization || code == CONV_2D || code == DEPTHWISE_CONV_2D || code == TRANSPOSE_CONV ||
         code == FULLY_CONNECTED || code == BATCH_MATMUL || code == UNIDIRECTIONAL_SEQUENCE_LSTM || code == SVDF ||
         code == CUSTOM;
}

bool hasUsableQuantization(Code code, const Node& node) {
  Values data;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot)
    if (node.op().holdsData(slot)) data.push_back(node.input(slot));
  const Element& result = node.output()->element();
  if (result.isQuantized() || isFloat(result.dtype)) data.push_back(node.output());
  const Element& first = data[0]->element();
  const bool isShared = needsOneScale(code, node);
  for (const Value* value : data) {
    const Element& element = value->element();
    if (!element.isPerTensor() || (isShared && element != first)) return false;
    if (element.dtype != first.dtype)
      return code == SOFTMAX && element.dtype == DType::Int16 && hasItsFixedScale(code, first, element);
    if (!isShared && element.dtype == DType::Int16 && element.quantization->zeroPoints[0] != 0) return false;
    if (!isShared && element.quantization->bits != 0 && !value->constant()) return false;
  }
  return !result.isQuantized() || hasItsFixedScale(code, first, result);
}

// As in the norms, which add an epsilon first.
bool keepsOffZero(const Value* value) {
  if (const auto* clip = value->producedBy<Clip>()) return clip->range.min > 0;
  const auto isPositive = [](const Value* term) { return term->constant() && term->constant()->uniformValue() > 0; };
  return (isMadeBy(value, Binary{Binary::Add}) || isMadeBy(value, Binary{Binary::Max})) &&
         std::ranges::any_of(value->producer()->inputs(), isPositive);
}

Verdict quirks(Code code, const Node& node) {
  if (!touchesQuantized(node))
    return code == RSQRT && !keepsOffZero(node.input()) ? Verdict({Limit::Op, "XNNPACK's RSQRT of zero is NaN"})
                                                        : std::nullopt;
  if ((code == MEAN || code == SUM) && node.input()->dtype() == DType::Int16 &&
      elementCount(permuted(node.input()->shape(), node.as<Reduce>()->axes)).upperBound() > 0x1'0000)
    return Refusal{Limit::Quantization, text("LiteRT's ", nameOf(code), " of so many int16 overflows")};
  // A sum's operands are shifted left by 15 or 20 bits, and halved.
  const double mostForSums = node.output()->dtype() == DType::Int16 ? 0x1p14 : 0x1p19;
  if (!rescalesTooFar(node, mostForSums) && (checksItsOwnTypes(code, node) || hasUsableQuantization(code, node)))
    return std::nullopt;
  return Refusal{Limit::Quantization, text("LiteRT has no ", nameOf(code), " for these scales and zero points")};
}

constexpr auto circleKernels = std::to_array<Kernel>({{INSTANCE_NORM, anyQuantized}, {RMS_NORM, anyQuantized}});

}  // namespace

Verdict judgeSpeed(Code code, const Node& node) {
  const auto slow = [&](Limit limit) {
    return Refusal{
        .limit = limit, .reason = text("LiteRT is slow at such a ", nameOf(code)), .maxRank = 4, .isAdvice = true};
  };
  if ((code == SPLIT_V || code == RELU_0_TO_1 || code == L2_NORMALIZATION) && node.input()->element() == DType::Float32)
    return slow(Limit::Op);
  // XNNPACK's kernel for a strided TRANSPOSE_CONV takes one pixel at a time.
  if (hasCheapPhases(node, /*mostGrowth=*/2)) return slow(Limit::Op);
  if (sparselySeenAxis(node)) return slow(Limit::Attribute);
  // BROADCAST_TO works out each element's index on its own, and TILE copies whole runs.
  if (code == BROADCAST_TO && node.input()->element() == DType::Float32 && node.output()->type().isStatic() &&
      node.output()->rank() <= liteRt.kernelFor(TILE)->maxRank)
    return slow(Limit::Op);
  if (code == CONV_3D && node.input()->type().isStatic()) return slow(Limit::Rank);
  const bool hasShiftedFactor = code == BATCH_MATMUL && node.input(1)->isQuantized() && !node.input(1)->constant() &&
                                node.input(1)->element().quantization->zeroPoints[0] != 0;
  return hasShiftedFactor ? Verdict(slow(Limit::Quantization)) : std::nullopt;
}

const Runtime liteRt{"LiteRT", kernels, quirks};
const Runtime oneCompilers{"ONE", circleKernels};

}  // namespace ferry::tflite
