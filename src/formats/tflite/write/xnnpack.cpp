// The forms that run slowly in LiteRT, and have a faster equivalent.
#include <array>

#include "formats/tflite/write/runtimes.h"
#include "rewrite/analysis/loops.h"
#include "rewrite/analysis/wasteful_convolutions.h"

namespace ferry::tflite {
namespace {

bool isFloat32(const Call& call) { return call.input().element() == DType::Float32; }

bool couldTile(const Call& call) {
  return isFloat32(call) && call.output().type.isStatic() && call.output().rank() <= 6;
}

bool hasShiftedFactor(const Call& call) {
  const Term& factor = call.input(1);
  return factor.isQuantized() && !factor.constant() && factor.element().quantization->zeroPoints[0] != 0;
}

constexpr std::string_view timed = "timed in LiteRT 2.4.1";

constexpr auto quirks = std::to_array<Quirk>({
    {"SPLIT_V RELU_0_TO_1 L2_NORMALIZATION", isFloat32, Limit::Op, "is left to a slow kernel", timed},
    {"CONV_3D", [](const Call& call) { return call.input().type.isStatic(); }, ranksFrom(0, 4),
     "is left to a slow kernel", timed},
    {"BATCH_MATMUL", hasShiftedFactor, Limit::Quantization, "is left to a slow kernel if a factor has a zero point",
     timed},
    {"BROADCAST_TO", couldTile, Limit::Op, "works out each element's index, where TILE copies whole runs", timed},
    {"TRANSPOSE_CONV", [](const Call& call) { return hasCheapPhases(*call.node, /*mostGrowth=*/2); }, Limit::Op,
     "takes one pixel at a time when it has strides", timed},
    {"CONV_2D CONV_3D", [](const Call& call) { return sparselySeenAxis(*call.node).has_value(); }, Limit::Attribute,
     "multiplies its padding too", timed},
    {"DEPTHWISE_CONV_2D", [](const Call& call) { return isLargeDepthwise(*call.node); }, Limit::Attribute,
     "takes one channel at a time if it has many taps", timed},
    {"WHILE", [](const Call& call) { return mayCollectManyRows(*call.node); }, Limit::DynamicShape,
     "copies a growing list, and plans its memory anew, at each pass", timed},
});

// These only guide the quantizer, so they hold for a TFLite source too.
constexpr auto integerQuirks = std::to_array<Quirk>({
    {"HARD_SWISH GELU PRELU AVERAGE_POOL_2D", touchesQuantized, Limit::ElementType, "is left to a slow kernel", timed},
});

}  // namespace

const Runtime xnnpackOnIntegers{.name = "XNNPACK", .severity = Severity::Slow, .quirks = integerQuirks};
const Runtime xnnpack{.name = "XNNPACK", .severity = Severity::Slow, .quirks = quirks};

}  // namespace ferry::tflite
