// The reference kernels of TFLite Micro, and the calls that register them.
#include <array>
#include <cctype>

#include "formats/tflite/detection_options.h"
#include "formats/tflite/write/runtimes.h"

namespace ferry::tflite {
namespace {

constexpr TypeSet to8 = f32 | q8;
constexpr TypeSet to16 = to8 | q16;
constexpr TypeSet numbers = to16 | i32;
constexpr TypeSet compared = to8 | i32;
constexpr TypeSet castResults = f32 | i8 | i16 | i32 | u32 | i64;

// Left out: the int8 LOG_SOFTMAX gives its lowest code for the five above it.
constexpr auto kernels = std::to_array<Kernel>({
    {"NEG FLOOR CEIL ROUND SQRT SQUARE EXP LOG SIN COS CUMSUM LOG_SOFTMAX", f32},
    {"HARD_SWISH ELU RELU6 ARG_MAX ARG_MIN GATHER SVDF", to8},
    {"ABS RSQRT TANH LOGISTIC RELU LEAKY_RELU SOFTMAX", to16},
    {"LOGICAL_NOT", boolean},
    {"ADD SUB MUL MINIMUM MAXIMUM", numbers, 4},
    {"SQUARED_DIFFERENCE", to8 | i32, 4},
    {"DIV", f32 | i32, 4},
    {"FLOOR_DIV FLOOR_MOD", f32, 4},
    {"PRELU L2_NORMALIZATION", to8, 4},
    {"EQUAL NOT_EQUAL", compared | boolean, 4},
    {"LESS LESS_EQUAL GREATER GREATER_EQUAL", compared, 4},
    {"LOGICAL_AND LOGICAL_OR", boolean, 4},
    {"CAST", castResults | boolean},
    {"QUANTIZE", to16 | qu8},
    {"DEQUANTIZE", q8 | qu8 | q16},
    {"SELECT_V2 SUM MEAN TRANSPOSE PADV2 BATCH_MATMUL", to16, 5},
    {"REDUCE_MIN REDUCE_MAX MIRROR_PAD GATHER_ND", to8, 5},
    {"RESHAPE", anyType},
    {"BROADCAST_TO SLICE", numbers | boolean, 5},
    {"STRIDED_SLICE", numbers | boolean, 4},
    {"CONCATENATION", numbers | boolean},
    {"SPLIT SPLIT_V", numbers},
    {"DYNAMIC_UPDATE_SLICE", to8 | i32},
    {"PAD", numbers, 5},
    {"DEPTH_TO_SPACE SPACE_TO_DEPTH SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND RESIZE_BILINEAR", to8},
    {"EMBEDDING_LOOKUP", q8},
    {"FILL", f32},
    {"CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED MAX_POOL_2D AVERAGE_POOL_2D", to16},
    {"RESIZE_NEAREST_NEIGHBOR UNIDIRECTIONAL_SEQUENCE_LSTM", to16},
    {detectionOpName, f32},
    {"IF WHILE CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE", anyType},
});

bool mayOverflow(const Call& call) {
  return call.input().dtype() == DType::Int8 && call.output().shape().back().upperBound() >= 512;
}

bool pairsUInt8Oddly(const Call& call) {
  return call.anyTerm([](const Term& term) { return term.dtype() == DType::UInt8; }) &&
         !call.anyTerm([](const Term& term) { return term.dtype() == DType::Int8; });
}

bool rescales(const Call& call) { return call.input().element() != call.output().element(); }

bool hasOtherScaleThanTanh(const Call& call) {
  const Element& result = call.output().element();
  return result.dtype == DType::Int8 && result != Element(DType::Int8, {.scales = {1.0 / 128}, .zeroPoints = {0}});
}

bool padsQuantized(const Call& call) {
  return call.input().isQuantized() && elementCount(call.input().shape()) != elementCount(call.output().shape());
}

bool hasIntegerWeightsUnderFloats(const Call& call) {
  return call.node->input()->element() == DType::Float32 && call.node->input(1)->isQuantized();
}

bool hasInt64(const Call& call) {
  return call.anyTerm([](const Term& term) { return term.dtype() == DType::Int64; });
}

bool hasEmptyTensor(const Call& call) {
  return call.anyTerm([](const Term& term) { return term.isEmpty() && !term.holdsSizes; });
}

constexpr std::string_view ran = "run in TFLite Micro of October 2026";

constexpr auto quirks = std::to_array<Quirk>({
    {"CAST", [](const Call& call) { return !(castResults & plain(call.output().dtype())); }, Limit::Attribute,
     "cannot give this type", ran},
    {"CAST", hasInt64, noAnswer, "does not convert to or from int64", ran},
    {"CONCATENATION", [](const Call& call) { return call.inputs.size() > 10; }, Limit::Attribute,
     "joins at most 10 tensors", ran},
    {"DEQUANTIZE", [](const Call& call) { return call.input().element().isPerAxis(); }, Limit::Attribute,
     "takes one scale", ran},
    {"QUANTIZE", pairsUInt8Oddly, Limit::Quantization, "takes uint8 only to and from int8", ran},
    {"QUANTIZE", quantizesHugeNumbers, clippedFirst, "overflows from 2^31 steps on", ran},
    {"RELU6", rescales, Limit::Quantization, "ignores the scale of its result", ran},
    {"TANH", hasOtherScaleThanTanh, Limit::Quantization, "ignores the scale of its result", ran},
    {"SPACE_TO_BATCH_ND", padsQuantized, Limit::Op, "pads with the code 0, not the zero point", ran},
    {"RESIZE_BILINEAR", driftsInInt8, Limit::Quantization, "of int8 steps in 1024ths of a pixel", ran},
    {"SOFTMAX", mayOverflow, Limit::Quantization, "aborts once a row's exponentials add up to 512", ran},
    {"ADD", [](const Call& call) { return hasActivation(call) && call.input().element() == DType::Int32; },
     Limit::Activation, "of int32 ignores its activation", ran},
    {"TRANSPOSE_CONV", hasActivation, Limit::Activation, "has no fused activation", ran},
    {"GATHER GATHER_ND ARG_MAX ARG_MIN",
     hasWideIndices,
     {Limit::IndexType, DType::Int32},
     "has only int32 indices",
     ran},
    {"CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED BATCH_MATMUL", hasIntegerWeightsUnderFloats, Limit::Quantization,
     "takes no integer weights under floats", ran},
    {"FULLY_CONNECTED EMBEDDING_LOOKUP", hasBlockWeights, withWideWeights, "has no weights in blocks", ran},
    // It plans its memory once, from the shapes in the file.
    {"input", hasDynamicShape, Limit::DynamicShape, "needs fixed shapes", ran},
    {"*", hasDynamicShape, noAnswer, "needs fixed shapes", ran},
    {"*", hasEmptyTensor, noAnswer, "takes no tensors without elements", ran},
});

// The app registers custom ops itself.
bool isCustom(std::string_view op) {
  return op.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != std::string::npos;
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
  if (isCustom(op)) return "// and resolver.AddCustom for " + op;
  std::string method;
  for (size_t i = 0; i < op.size(); ++i)
    if (op[i] != '_') method += i > 0 && std::isupper(op[i - 1]) ? static_cast<char>(std::tolower(op[i])) : op[i];
  return text("resolver.Add", method, "();");
}

}  // namespace

const Runtime micro{.name = "TFLite Micro", .kernels = kernels, .quirks = quirks, .maxRank = 6, .takesKept = isCustom};

std::vector<std::string> microRegistrations(const std::vector<WrittenOp>& ops) {
  std::set<std::string> distinct;
  for (const WrittenOp& written : ops) distinct.insert(written.op);
  std::vector<std::string> lines{text("tflite::MicroMutableOpResolver<", distinct.size(), "> resolver;")};
  for (const std::string& op : distinct) lines.push_back(registrationOf(op));
  return lines;
}

}  // namespace ferry::tflite
