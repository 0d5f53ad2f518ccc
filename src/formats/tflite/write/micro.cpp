// The reference kernels of TFLite Micro, and the calls that register them.
#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "base/text.h"
#include "formats/tflite/detection_options.h"
#include "formats/tflite/write/runtime.h"
#include "ops/convolution.h"
#include "ops/indexing.h"

namespace ferry::tflite {
namespace {

using namespace types;  // NOLINT(google-build-using-namespace): the table would drown in prefixes
using enum Code;

constexpr TypeSet to8 = f32 | q8;
constexpr TypeSet to16 = to8 | q16;
constexpr TypeSet numbers = to16 | i32;
constexpr TypeSet compared = to8 | i32 | i64;
constexpr TypeSet castable = f32 | i8 | i16 | i32 | u32;

// clang-format off
constexpr auto kernels = std::to_array<Kernel>({
    {ABS, to16}, {NEG, f32}, {FLOOR, f32}, {CEIL, f32}, {ROUND, f32}, {SQRT, f32}, {RSQRT, to16}, {SQUARE, f32},
    {EXP, f32}, {LOG, f32}, {SIN, f32}, {COS, f32}, {TANH, to16}, {LOGISTIC, to16}, {HARD_SWISH, to8}, {ELU, to8},
    {LOGICAL_NOT, boolean}, {RELU, to16}, {RELU6, to8}, {LEAKY_RELU, to16},

    {ADD, numbers, 4}, {SUB, numbers, 4}, {MUL, numbers, 4}, {DIV, to8 | i32, 4}, {FLOOR_DIV, f32, 4}, {FLOOR_MOD, f32, 4},
    {MINIMUM, numbers | i64, 4}, {MAXIMUM, numbers | i64, 4}, {SQUARED_DIFFERENCE, numbers, 4}, {PRELU, to8, 4},
    {EQUAL, compared | boolean, 4}, {NOT_EQUAL, compared | boolean, 4}, {LESS, compared, 4}, {LESS_EQUAL, compared, 4},
    {GREATER, compared, 4}, {GREATER_EQUAL, compared, 4}, {LOGICAL_AND, boolean, 4}, {LOGICAL_OR, boolean, 4},
    {SELECT_V2, to16, 5},

    {CAST, castable | boolean | i64}, {QUANTIZE, to16 | qu8}, {DEQUANTIZE, quantizedTypes},
    {SUM, to16, 5}, {MEAN, to16, 5}, {REDUCE_MIN, to8, 5}, {REDUCE_MAX, to8, 5}, {ARG_MAX, to8}, {ARG_MIN, to8}, {CUMSUM, f32},

    {RESHAPE, all}, {TRANSPOSE, to16, 5}, {BROADCAST_TO, numbers | boolean, 5}, {STRIDED_SLICE, numbers | boolean, 4},
    {SLICE, numbers | boolean, 5}, {CONCATENATION, numbers | i64 | boolean}, {SPLIT, numbers}, {SPLIT_V, numbers},
    {PAD, numbers, 5}, {PADV2, to16, 5}, {MIRROR_PAD, to8, 5}, {DEPTH_TO_SPACE, to8}, {SPACE_TO_DEPTH, to8},
    {SPACE_TO_BATCH_ND, to8}, {BATCH_TO_SPACE_ND, to8}, {GATHER, to8}, {GATHER_ND, to8, 5}, {EMBEDDING_LOOKUP, f32},
    {DYNAMIC_UPDATE_SLICE, numbers, 6},

    {CONV_2D, to16}, {DEPTHWISE_CONV_2D, to16}, {TRANSPOSE_CONV, to16}, {MAX_POOL_2D, to16}, {AVERAGE_POOL_2D, to16},
    {CONV_3D, f32, 4},  // it has none, and the limit asks for 2-D ones
    {RESIZE_BILINEAR, to8}, {RESIZE_NEAREST_NEIGHBOR, to16}, {FULLY_CONNECTED, to16}, {BATCH_MATMUL, to16, 5},
    {SOFTMAX, to16}, {LOG_SOFTMAX, to8}, {L2_NORMALIZATION, to8, 4},
    {UNIDIRECTIONAL_SEQUENCE_LSTM, to16}, {SVDF, to8}, {CUSTOM, all}, {IF, all}, {WHILE, all},
});
// clang-format on

Verdict quirks(Code code, const Node& node) {
  constexpr size_t mostJoined = 10;
  const auto refuse = [&](Limit limit, const char* form) {
    return Refusal{limit, text("TFLite Micro has no ", nameOf(code), " ", form), DType::Int32};
  };
  const Values& operands = node.inputs();
  const Value* result = node.output();
  if (code == CAST && !(plain(result->dtype()) & (castable | i64))) return refuse(Limit::Attribute, "to this type");
  if (code == CONCATENATION && operands.size() > mostJoined) return refuse(Limit::Attribute, "of more than 10 tensors");
  if (code == DEQUANTIZE && operands[0]->element().isPerAxis()) return refuse(Limit::Attribute, "with several scales");
  if (code == QUANTIZE && result->dtype() == DType::UInt8 && operands[0]->dtype() != DType::Int8)
    return refuse(Limit::Quantization, "to uint8");
  // It aborts once a row's exponentials add up to 512.
  if (code == SOFTMAX && operands[0]->dtype() == DType::Int8 && result->dim(-1).upperBound() >= 512)
    return refuse(Limit::Quantization, "for such long rows of int8");
  if (code == TRANSPOSE_CONV && !node.as<ConvTranspose>()->activation.isNone())
    return refuse(Limit::Activation, "with an activation");
  if (const auto slot = node.op().traits().indexSlot; slot && operands[*slot]->dtype() != DType::Int32)
    return refuse(Limit::IndexType, "for 64-bit indices");
  if ((code == ARG_MAX || code == ARG_MIN) && result->dtype() != DType::Int32)
    return refuse(Limit::IndexType, "that gives 64-bit indices");
  if ((code == UNIDIRECTIONAL_SEQUENCE_LSTM || code == SVDF) && operands[1]->constant() && operands[1]->isQuantized())
    return refuse(Limit::Op, "whose integer state starts afresh at each run");
  if (operands.size() > 1 && operands[0]->element() == DType::Float32 && operands[1]->isQuantized())
    return refuse(Limit::Quantization, "on floats with integer weights");
  return std::nullopt;
}

Verdict leftovers(Code code, const Node& node) {
  // It plans its memory once, from the shapes in the file.
  for (const Value* value : joined(node.inputs(), node.outputs()))
    if (contains(fixedSizes(value->shape()), 0))
      return Refusal{Limit::EmptyTensor, "TFLite Micro has no tensors without elements"};
  if (code == CAST && (node.input()->dtype() == DType::Int64 || node.output()->dtype() == DType::Int64))
    return Refusal{Limit::ElementType, "TFLite Micro cannot convert to or from int64"};
  return std::nullopt;
}

std::string registrationOf(const std::string& op) {
  constexpr auto irregular = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"BATCH_MATMUL", "BatchMatMul"},
      {"CUMSUM", "CumSum"},
      {"PADV2", "PadV2"},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"},
      {detectionOpName, "DetectionPostprocess"},
  });
  for (const auto& [name, method] : irregular)
    if (name == op) return text("resolver.Add", method, "();");
  if (!op.empty() && op.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != std::string::npos)
    return "// and resolver.AddCustom for " + op;
  std::string method;
  for (size_t i = 0; i < op.size(); ++i)
    if (op[i] != '_') method += i > 0 && std::isupper(op[i - 1]) ? static_cast<char>(std::tolower(op[i])) : op[i];
  return text("resolver.Add", method, "();");
}

}  // namespace

const Runtime micro{.name = "TFLite Micro", .kernels = kernels, .quirks = quirks, .leftovers = leftovers};

std::vector<std::string> microRegistrations(const std::vector<WrittenOp>& ops) {
  std::set<std::string> distinct;
  for (const WrittenOp& written : ops) distinct.insert(written.op);
  std::vector<std::string> lines{text("tflite::MicroMutableOpResolver<", distinct.size(), "> resolver;")};
  for (const std::string& op : distinct) lines.push_back(registrationOf(op));
  return lines;
}

}  // namespace ferry::tflite
