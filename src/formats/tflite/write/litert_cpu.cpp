// What goes wrong when LiteRT itself runs a file on the CPU, in XNNPACK or in the kernels that XNNPACK leaves to it.
#include <array>
#include <cfloat>

#include "formats/tflite/write/runtimes.h"

namespace ferry::tflite {
namespace {

NonFinite heldBy(const Term& operand) {
  return operand.maker && operand.element() == DType::Float32 ? operand.maker->meets : NonFinite();
}

// x - min(x, the largest float) is zero for a finite x, and otherwise what the logarithm should be.
Terms withExcessAdded(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  Term* finite = out.call(x->type, "MINIMUM", {x, out.scalar(FLT_MAX, DType::Float32)});
  return {out.call("ADD", {out.again(call, {x})[0], out.call(x->type, "SUB", {x, finite})})};
}

// The clip is finite unless x is NaN.
Terms withNanAdded(Speller& out, const Call& call) {
  Term* clipped = out.call(call.input().type, "RELU6", call.inputs);
  return {out.call("ADD", {out.again(call, call.inputs)[0], out.call(clipped->type, "SUB", {clipped, clipped})})};
}

constexpr std::string_view ran = "run in LiteRT 2.4.1";

constexpr auto quirks = std::to_array<Quirk>({
    {"LOG", [](const Call& call) { return heldBy(call.input()).any(); }, withExcessAdded,
     "gives 88 for infinity and NaN in XNNPACK", ran},
    {"EXP", [](const Call& call) { return heldBy(call.input()).nan; }, withNanAdded, "gives 0 for NaN in XNNPACK", ran},
    {"QUANTIZE", quantizesHugeNumbers, clippedFirst, "overflows from 2^31 steps on", ran},
    {"RESIZE_BILINEAR", driftsInInt8, {Limit::Quantization, DType::UInt8}, "of int8 steps in 1024ths of a pixel", ran},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", [](const Call& call) { return call.input().dtype() == DType::Int16; },
     Limit::Quantization, "takes no int16, unlike TFLite Micro's", ran},
});

}  // namespace

const Runtime liteRtOnCpu{.name = "LiteRT", .quirks = quirks};

bool quantizesHugeNumbers(const Call& call) {
  const Term& x = call.input();
  const bool mayBeHuge = heldBy(x).infinity || (x.isMadeBy("EXP") && !x.isQuantized());
  return mayBeHuge && x.type.isRanked() && x.rank() <= 4 && call.output().element().isPerTensor();
}

Terms clippedFirst(Speller& out, const Call& call) {
  const double beyondCodes = 0x1p16 * call.output().element().quantization->scales[0];
  Term* x = out.call(call.input().type, "MINIMUM", {call.inputs[0], out.scalar(beyondCodes, DType::Float32)});
  return out.again(call, {out.call(x->type, "MAXIMUM", {x, out.scalar(-beyondCodes, DType::Float32)})});
}

bool driftsInInt8(const Call& call) {
  constexpr int64_t oddSize = 1009;
  const auto drifts = [&](size_t axis) {
    const auto steps = [&](const Term& term) {
      return sizeWhenAxesAre(oddSize, term.shape()[axis]) - call.integer("align_corners");
    };
    return steps(call.output()) > 0 && steps(call.input()) * 1024 % steps(call.output()) != 0;
  };
  return call.input().isQuantized() && call.input().dtype() != DType::UInt8 && (drifts(1) || drifts(2));
}

}  // namespace ferry::tflite
