// onert's kernels for bytes and quantized tensors. Most are for uint8 alone, which int8 reaches by a change of sign.
#include <algorithm>
#include <array>

#include "formats/tflite/write/runtimes.h"
#include "rewrite/analysis/run_time_sizes.h"

namespace ferry::tflite {
namespace {

constexpr auto kernels = std::to_array<Kernel>({
    {"QUANTIZE", f32 | q8 | qu8},
    {"DEQUANTIZE", q8 | qu8},
    {"ADD SUB MUL CONV_2D DEPTHWISE_CONV_2D AVERAGE_POOL_2D SOFTMAX", q8 | qu8},
    {"FULLY_CONNECTED MAX_POOL_2D MEAN LOGISTIC TANH L2_NORMALIZATION", qu8},
    {"CONCATENATION PAD PADV2", q8 | qu8 | i8 | u8},
    {"TRANSPOSE SPLIT SLICE GATHER MINIMUM MAXIMUM ARG_MAX ARG_MIN", qu8 | u8},
});

const Quantization& parametersOf(const Term& term) { return *term.element().quantization; }

// Quantize and dequantize

bool givesInt8Directly(const Call& call) {
  return call.output().dtype() == DType::Int8 && call.input().dtype() != DType::UInt8;
}

bool hasOtherResult(const Call& call) {
  const Element& to = call.output().element();
  return byteSize(to.dtype) > 1 || to.isPerAxis() || to.dtype == call.input().dtype();
}

Terms boundedFirst(Speller& out, const Call& call) {
  Term* bound = out.scalar(256 * parametersOf(call.output()).scales[0], DType::Float32);
  return out.again(call, {out.call(call.input().type, "MINIMUM", {bound, call.inputs[0]})});
}

bool mayOverflow(const Call& call) {
  return !call.input().isQuantized() && call.input().type.isRanked() && call.input().rank() <= 4;
}

bool hasWeightsPerAxis(const Call& call) {
  const Term& weights = call.input();
  return weights.constant() && weights.element().isPerAxis() && allEqual(parametersOf(weights).zeroPoints, 0);
}

// The weights stay small in the file.
Terms scaledAfterwards(Speller& out, const Call& call) {
  const Term& weights = call.input();
  const Quantization& parameters = parametersOf(weights);
  Ints shape(weights.shape().size(), 1);
  shape[parameters.axis] = std::ssize(parameters.scales);
  const Element counting(weights.dtype(), {.scales = {1}, .zeroPoints = {0}});
  Term* steps = out.again(call, {out.constant(weights.constant()->relabelled(counting), weights.name)})[0];
  Term* scales = out.constant(Tensor::ofReals(DType::Float32, shape, parameters.scales));
  return {out.call("MUL", {steps, scales}, {{"fused_activation_function", schema::Activation::NONE}})};
}

// Arithmetic

// The kernels shift by as many bits as the factor has leading zeros.
bool hasTinyFactor(const Call& call) {
  if (!call.input().isQuantized() || !call.input(1).isQuantized() || !call.output().isQuantized()) return false;
  const double x = parametersOf(call.input()).scales[0];
  const double y = std::ranges::min(parametersOf(call.input(1)).scales);
  const double result = parametersOf(call.output()).scales[0];
  const bool isSum = call.op == "ADD" || call.op == "SUB";
  return (isSum ? std::min(std::min(x, y) / std::max(x, y), std::max(x, y) / result * 0x1p-19) : x * y / result) <
         0x1p-30;
}

bool isDynamicInt8(const Call& call) {
  return call.input().dtype() == DType::Int8 && (!call.input(1).constant() || isSizedWhileRunning(call.node->input()));
}

// Its buffer for sums must hold one pixel.
bool hasTooManyChannels(const Call& call) { return touchesQuantized(call) && call.input(1).shape()[3].value() > 2048; }

// The kernels for float inputs and integer weights size their scratch memory once, the convolutions for one image.
// Those need a scale for each channel, and FULLY_CONNECTED takes one for all and no zero point for its input.
bool isUnsoundDynamicRange(const Call& call) {
  if (call.input().isQuantized() || !call.input(1).isQuantized()) return false;
  if (isSizedWhileRunning(call.node->input())) return true;
  if (call.op != "FULLY_CONNECTED") return !call.input(1).element().isPerAxis() || call.input().shape()[0] != 1;
  return call.input(1).element().isPerAxis() || call.integer("asymmetric_quantize_inputs") != 0 ||
         call.integer("fused_activation_function") == static_cast<int64_t>(schema::Activation::RELU_N1_TO_1);
}

bool hasLongRows(const Call& call) {
  return call.input().isQuantized() && call.input().shape().back().upperBound() >= 512;
}

bool mixesTypes(const Call& call) { return call.input().dtype() != call.output().dtype(); }

constexpr std::string_view ran = "run in onert 0.1.0";

constexpr auto quirks = std::to_array<Quirk>({
    {"QUANTIZE", givesInt8Directly, {Limit::Quantization, DType::UInt8}, "gives int8 rightly only from uint8", ran},
    {"QUANTIZE", hasOtherResult, Limit::Quantization, "does not take these two types", ran},
    {"QUANTIZE", mayOverflow, boundedFirst, "gives the lowest code for more than 2^31 steps", ran},
    ofInputs<isPacked, unpacked>("*", "has no 4-bit weights", ran),
    {"DEQUANTIZE", hasWeightsPerAxis, scaledAfterwards, "takes the first scale for all", ran},
    {"DEQUANTIZE", [](const Call& call) { return call.input().element().isPerAxis(); }, Limit::Op,
     "takes the first scale for all", ran},

    {"ADD SUB MUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED", hasTinyFactor, Limit::Quantization,
     "is wrong for scales that lie so far apart", ran},
    {"CONV_2D", isDynamicInt8, Limit::Quantization, "takes no dynamic tensors in int8", ran},
    {"CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED", isUnsoundDynamicRange, Limit::Quantization,
     "is wrong with these integer weights under floats", ran},
    {"DEPTHWISE_CONV_2D", hasTooManyChannels, Limit::Quantization, "hangs on so many channels of integers", ran},
    {"BATCH_MATMUL", touchesQuantized, Limit::Quantization, "has no integer weights", ran},
    {"SOFTMAX", mixesTypes, Limit::Quantization, "does not take these two types", ran},
    {"SOFTMAX", hasLongRows, Limit::Quantization, "overflows on long rows of integers", ran},
});

}  // namespace

const Runtime onert{.name = "onert",
                    .kernels = kernels,
                    .quirks = quirks,
                    .extends = &onertOnPlainNumbers,
                    .maxRank = 6,
                    .lenientProfile = "one",
                    .keepsState = false,
                    .runsEverySignature = false,  // and it fails on dynamic axes in the others
                    .readsInnerShapes = false,    // it finds them by itself, and fails on most tensors that have a -1
                    .readsLargeFiles = false,     // it crashes on weights that follow the flatbuffer
                    .holdsWideQuantized = false};

}  // namespace ferry::tflite
