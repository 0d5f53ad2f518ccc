// After LiteRT's converter/tools/versioning/op_version.cc, which says when each kernel gained what.
#include "formats/tflite/write/versions.h"

#include <algorithm>
#include <array>

#include "formats/tflite/write/runtimes.h"
#include "ops/convolution.h"

namespace ferry::tflite {
namespace {

using enum Code;

// The version that first took each type of data; 0 is the first version.
struct TypeVersions {
  Code code;
  uint8_t int8;
  uint8_t int16;
  uint8_t boolean;
  uint8_t int32;
  uint8_t int64;
  uint8_t uint32;
  uint8_t fiveAxes;
};

constexpr auto typeVersions = std::to_array<TypeVersions>({
    {.code = ABS, .int8 = 2, .int16 = 3, .int32 = 5},
    {.code = ADD, .int8 = 2, .int64 = 4},
    {.code = SUB, .int8 = 2, .int64 = 4, .fiveAxes = 3},
    {.code = MUL, .int8 = 2, .int16 = 4, .int64 = 5},
    {.code = DIV, .fiveAxes = 2},
    {.code = SIGN, .int32 = 2},
    {.code = RANGE, .int64 = 2},
    {.code = LEAKY_RELU, .int16 = 2},
    {.code = MINIMUM, .int8 = 2, .int16 = 4, .fiveAxes = 3},
    {.code = MAXIMUM, .int8 = 2, .int16 = 4, .fiveAxes = 3},
    {.code = SELECT_V2, .uint32 = 2},
    {.code = ARG_MAX, .int8 = 2, .boolean = 3},
    {.code = ARG_MIN, .int8 = 2, .boolean = 3},
    {.code = TRANSPOSE, .int8 = 2, .int16 = 5, .boolean = 3, .fiveAxes = 4},
    {.code = STRIDED_SLICE, .int8 = 2, .boolean = 3, .uint32 = 7, .fiveAxes = 4},
    {.code = SLICE, .int8 = 2, .int16 = 4, .uint32 = 6, .fiveAxes = 5},
    {.code = CONCATENATION, .int8 = 2, .int16 = 3, .uint32 = 4},
    {.code = SPLIT, .int8 = 2, .int16 = 4, .int32 = 3},
    {.code = PAD, .int8 = 2, .int16 = 3, .fiveAxes = 4},
    {.code = PADV2, .int8 = 2, .int16 = 3, .fiveAxes = 4},
    {.code = GATHER, .int8 = 2, .int16 = 4, .boolean = 3},
    {.code = GATHER_ND, .int16 = 3, .boolean = 5},
    {.code = FILL, .int8 = 3, .int16 = 3, .boolean = 2},
    {TILE, 3},
    {BROADCAST_TO, 3, 3},
    {SPACE_TO_BATCH_ND, 2, 4},
    {BATCH_TO_SPACE_ND, 2, 4},
    {CONV_2D, 3, 4},
    {DEPTHWISE_CONV_2D, 3, 5},
    {TRANSPOSE_CONV, 2, 2},
    {FULLY_CONNECTED, 4, 7},
    {RESIZE_BILINEAR, 2, 4},
    {RESIZE_NEAREST_NEIGHBOR, 2, 4},
    {UNIDIRECTIONAL_SEQUENCE_LSTM, 0, 5},
    {SVDF, 3},
    {EQUAL, 2, 5},
    {NOT_EQUAL, 2, 4},
    {EXP, 2, 2},
    {LOG, 2, 2},
    {SQRT, 2, 2},
    {REDUCE_PROD, 2, 2},
});

// The usual history: int8 came with version 2, and int16 with version 3 or with no version of its own.
constexpr std::array gainedBoth{MAX_POOL_2D, AVERAGE_POOL_2D, RELU,         RELU6,      TANH,       LOGISTIC,
                                RSQRT,       SOFTMAX,         MEAN,         REDUCE_MAX, REDUCE_MIN, MIRROR_PAD,
                                LESS,        GREATER_EQUAL,   BATCH_MATMUL, TOPK_V2,    DEQUANTIZE};
constexpr std::array gainedInt8{L2_NORMALIZATION, SPLIT_V, SPACE_TO_DEPTH, DEPTH_TO_SPACE,     SUM,
                                LOG_SOFTMAX,      GREATER, LESS_EQUAL,     SQUARED_DIFFERENCE, GELU};

TypeVersions typeVersionsOf(Code code) {
  if (std::ranges::contains(gainedBoth, code)) return {code, 2, 3};
  if (std::ranges::contains(gainedInt8, code)) return {code, 2};
  const auto row = std::ranges::find(typeVersions, code, &TypeVersions::code);
  return row == typeVersions.end() ? TypeVersions{code} : *row;
}

int forData(Code code, const Type& data, const Type& result) {
  const TypeVersions row = typeVersionsOf(code);
  const auto hasFiveAxes = [](const Type& type) { return type.isRanked() && type.rank() > 4; };
  const int forRank = hasFiveAxes(data) || hasFiveAxes(result) ? row.fiveAxes : 0;
  switch (data.dtype()) {
    case DType::Int8: return std::max<int>(forRank, row.int8);
    case DType::Int16: return std::max<int>(forRank, row.int16);
    case DType::Bool: return std::max<int>(forRank, row.boolean);
    case DType::Int32: return std::max<int>(forRank, row.int32);
    case DType::Int64: return std::max<int>(forRank, row.int64);
    case DType::UInt32: return std::max<int>(forRank, row.uint32);
    default: return forRank;
  }
}

int forWeights(Code code, const Term& x, const Term& weights) {
  const bool isFullyConnected = code == FULLY_CONNECTED;
  if (isPacked(weights) && !isFullyConnected) return 7;
  if (isPacked(weights)) return x.dtype() == DType::Int16 ? 13 : 10;
  if (x.dtype() != DType::Float32 || !weights.element().isQuantized()) return 1;
  if (isFullyConnected) return weights.element().isPerAxis() ? 12 : 3;
  if (code == CONV_2D) return weights.element().isPerAxis() ? 5 : 2;
  return weights.element().isPerAxis() ? 6 : 4;
}

int forCast(TypeSet both) {
  if (both & (f16 | f64)) return 5;
  if (both & u16) return 4;
  if (both & i8) return 3;
  return both & u32 ? 2 : 1;
}

int forDequantize(const Term& x) {
  if (isPacked(x)) return 6;
  if (x.element().isPerAxis()) return 5;
  return x.dtype() == DType::Float16 ? 3 : 1;
}

bool multipliesUp(const Call& call) {
  const auto scaleOf = [](const Term& term) { return term.element().quantization->scales[0]; };
  return call.output().isQuantized() && scaleOf(call.input(0)) * scaleOf(call.input(1)) >= scaleOf(call.output());
}

int forOperands(Code code, const Call& call) {
  const Term& x = call.input();
  const Term& result = call.output();
  switch (code) {
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case FULLY_CONNECTED: return forWeights(code, x, call.input(1));
    case TRANSPOSE_CONV: return call.inputs.size() > 3 ? 3 : 1;
    case SVDF: return call.input(1).isQuantized() && isFloat(x.dtype()) ? 2 : 1;
    case UNIDIRECTIONAL_SEQUENCE_LSTM: return call.input(2).isQuantized() && isFloat(x.dtype()) ? 2 : 1;
    case EMBEDDING_LOOKUP: return isPacked(call.input(1)) || call.input(1).element().isPerAxis() ? 4 : 1;
    case CAST: return forCast(typeSetOf(x.element()) | typeSetOf(result.element()));
    case DEQUANTIZE: return forDequantize(x);
    case QUANTIZE: return result.element().isPerAxis() ? 3 : 1 + static_cast<int>(result.dtype() == DType::Int16);
    case MUL: return multipliesUp(call) ? 3 : 1;
    case FLOOR_DIV: return isFloat(x.dtype()) ? 2 : 1;
    case RELU:
    case GELU: return x.dtype() == DType::UInt8 ? 2 : 1;
    case TRANSPOSE: return x.rank() > 5 ? 6 : 1;
    case SPACE_TO_BATCH_ND:
    case BATCH_TO_SPACE_ND: return x.rank() != 4 ? 3 : 1;
    case BROADCAST_TO: return 2;
    case DYNAMIC_UPDATE_SLICE: return call.input(2).dtype() == DType::Int64 ? 2 : 1;
    default: return 1;
  }
}

int forOptions(Code code, const Call& call) {
  const auto since = [&](int version, std::string_view option) { return call.integer(option) != 0 ? version : 1; };
  const bool isInt16 = call.output().dtype() == DType::Int16;
  switch (code) {
    case ADD: return isInt16 ? 3 : 1;
    case SUB: return isInt16 ? 5 : 1;
    case GATHER: return since(5, "batch_dims");
    case RESIZE_BILINEAR: return since(3, "half_pixel_centers");
    case RESIZE_NEAREST_NEIGHBOR: return std::max(since(3, "half_pixel_centers"), since(3, "align_corners"));
    case CONV_2D: return std::max(since(8, "quantized_bias_type"), call.spells<Conv>()->groups > 1 ? 6 : 1);
    case DEPTHWISE_CONV_2D: return call.spells<Conv>()->window.isDilated() ? 2 : 1;
    case TRANSPOSE_CONV: return std::max(since(5, "quantized_bias_type"), since(4, "fused_activation_function"));
    case FULLY_CONNECTED:
      return std::max({since(5, "keep_num_dims"), since(9, "asymmetric_quantize_inputs"),
                       since(11, "quantized_bias_type"), hasBlockWeights(call) ? 12 : 1});
    case BATCH_MATMUL:
    case SVDF: return since(4, "asymmetric_quantize_inputs");
    case UNIDIRECTIONAL_SEQUENCE_LSTM:
      return std::max(since(3, "asymmetric_quantize_inputs"), since(4, "diagonal_recurrent_tensors"));
    default: return 1;
  }
}

}  // namespace

int lowestVersion(Code code, const Call& call) {
  if (call.inputs.empty() || call.outputs.empty()) return 1;
  const bool startsWithOther = code == SPLIT || code == FILL || code == SELECT_V2 || code == TRANSPOSE_CONV;
  return std::max({forData(code, call.input(startsWithOther ? 1 : 0).type, call.output().type), forOperands(code, call),
                   forOptions(code, call)});
}

}  // namespace ferry::tflite
