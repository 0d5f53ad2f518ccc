// The quirks of MindSpore Lite's int8 kernels.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/words.h"
#include "formats/mindspore/write/runtimes.h"
#include "ops/assembly.h"
#include "ops/conversion.h"
#include "ops/pooling.h"
#include "ops/resampling.h"
#include "rewrite/analysis/rescaling.h"

namespace ferry::mindspore {
namespace {

bool hasOneScale(const Term* term) { return term->dtype() == DType::Int8 && term->element().isPerTensor(); }

bool mixesTypes(const Call& call) {
  if (!touchesQuantized(call) || hasWord("QuantDTypeCast Cast Transpose Shape Switch Call PartialFusion", call.op))
    return false;
  if (call.input().isMadeBy("DynamicQuant")) return false;
  const auto fits = [](const Term* input) { return input->holdsSizes || hasOneScale(input); };
  const size_t count = hasWord("Conv2DFusion FullConnection", call.op) ? 1 : call.inputs.size();
  return !std::ranges::all_of(std::span(call.inputs).first(count), fits) ||
         !std::ranges::all_of(call.outputs, hasOneScale);
}

bool rescales(const Call& call) {
  if (!touchesQuantized(call) || call.spells<Reinterpret>()) return false;
  if (usesFunction(call, fb::Function::Tanh)) return false;
  return call.input().element() != call.output().element() || call.input().element().isPerAxis();
}

// Sigmoid is left out: its table lacks the entry for 127, and gives the result's middle there.
bool lacksFunction(const Call& call) {
  using enum fb::Function;
  const auto isUsed = [&](fb::Function function) { return usesFunction(call, function); };
  return touchesQuantized(call) && std::ranges::none_of(std::array{Relu, Relu6, Tanh}, isUsed);
}

bool clipsBeyondCodes(const Call& call) {
  if (!call.output().isQuantized() || !usesFunction(call, fb::Function::Relu6)) return false;
  const Quantization& parameters = *call.output().element().quantization;
  return (6 / parameters.scales[0]) + static_cast<double>(parameters.zeroPoints[0]) >= 127.5;
}

bool hasOddBytes(const Call& call) {
  return call.anyTerm([](const Term& term) {
    return term.isQuantized() && (term.element().isPerAxis() || byteSize(term.dtype()) > 1);
  }) || (call.output().isQuantized() && call.output().element().quantization->bits > 0);
}

bool broadcasts(const Call& call) {
  if (!call.input().isQuantized()) return false;
  const Shape& shape = call.input().shape();
  return shape != call.input(1).shape() && (shape.empty() || call.input(1).shape() != Shape{shape.back()});
}

bool hasOddWeights(const Call& call) {
  if (!touchesQuantized(call)) return false;
  const Term& weights = call.input(1);
  if (!weights.constant() || !weights.isQuantized() || weights.dtype() != DType::Int8) return true;
  const Quantization& parameters = *weights.element().quantization;
  return parameters.isPerAxis() && (parameters.axis != 0 || !allEqual(parameters.zeroPoints, 0));
}

// Two operands of 255 steps must fit in 16 bits.
bool overflowsRescaling(const Call& call) {
  return touchesQuantized(call) && rescalesTooFar(*call.node, /*mostForSums=*/60);
}

// Counted in steps above the lowest, the sum of a window must fit in 16 bits.
bool averagesTooMany(const Call& call) {
  constexpr int64_t mostSummands = 128;
  if (!call.input().isQuantized()) return false;
  const auto* pool = call.spells<Pool>();
  return !provablyAtMost(pool ? product(pool->kernel) : elementCount(part(call.input().shape(), 1, 3)), mostSummands);
}

bool overlooksRescaling(const Call& call) {
  if (!touchesQuantized(call)) return false;
  const double result = call.output().element().quantization->scales[0];
  return std::ranges::any_of(call.inputs, [&](const Term* part) {
    const double difference = std::abs(part->element().quantization->scales[0] - result);
    return difference <= std::numeric_limits<float>::epsilon() && difference > result / 1024;
  });
}

// The runtime infers shapes as it loads only if nothing before the call is dynamic, and in the main graph.
bool mayLoadWithoutShape(const Call& call) {
  if (!call.input().isQuantized()) return false;
  const Graph& graph = call.node->graph();
  const auto isStatic = [](const Value* value) { return value->type().isStatic(); };
  for (const Node* node = call.node; node; node = node->previous())
    if (!node->subgraphs.empty() || !std::ranges::all_of(node->outputs(), isStatic)) return true;
  return !std::ranges::all_of(graph.inputs(), isStatic);
}

bool isOddPad(const Call& call) {
  if (!call.input().isQuantized()) return false;
  const Constant* fill = call.spells<Pad>()->mode == Pad::Mode::Constant ? call.node->input(1)->constant() : nullptr;
  return !fill || fill->uniformValue() != 0 || call.input().rank() != 4;
}

constexpr auto quirks = std::to_array<Quirk>({
    {"*", mixesTypes, Limit::Quantization, "does not take these quantized types", ran},
    {"Reshape Transpose StridedSlice PadFusion Activation MaxPoolFusion AvgPoolFusion Resize DepthToSpace", rescales,
     Limit::Quantization, "cannot change the scale", ran},
    {"QuantDTypeCast", hasOddBytes, Limit::Quantization, "takes only 8 bits with one scale", ran},
    {"Activation", lacksFunction, Limit::Quantization, "has no such function for int8", ran},
    {"Activation", clipsBeyondCodes, Limit::Quantization, "turns 127 into -128 if 6 lies above its codes", ran},
    {"AddFusion SubFusion MulFusion", broadcasts, Limit::Quantization, "broadcasts int8 only along the last axis", ran},
    {"Conv2DFusion FullConnection", hasOddWeights, Limit::Quantization, "does not take these weights", ran},
    {"AddFusion SubFusion Conv2DFusion FullConnection", overflowsRescaling, Limit::Quantization,
     "overflows on scales that lie so far apart", ran},
    {"AvgPoolFusion", averagesTooMany, Limit::Quantization, "overflows on more than 128 elements of int8", ran},
    {"Concat", overlooksRescaling, Limit::Quantization, "takes scales within 1e-7 of each other for equal",
     "concat_int8.c"},
    {"PadFusion", mayLoadWithoutShape, Limit::Quantization, "needs an int8 operand's shape while it loads", ran},
    {"PadFusion", isOddPad, Limit::Quantization, "pads only int8 images, and only with zero", ran},
    {"MaxPoolFusion AvgPoolFusion",
     [](const Call& call) { return touchesQuantized(call) && call.integer("activation"); }, Limit::Activation,
     "has no activation for int8", ran},
    {"Resize",
     [](const Call& call) {
       return touchesQuantized(call) && call.spells<Resize>()->method != Resize::Method::Nearest;
     },
     Limit::Quantization, "does not interpolate int8 rightly", ran},
    {"DepthToSpace",
     [](const Call& call) { return touchesQuantized(call) && call.spells<DepthToSpace>()->channelMajor; },
     Limit::Attribute, "ignores its mode for int8", ran},
});

}  // namespace

const Runtime int8Kernels{.name = "MindSpore Lite", .quirks = quirks};

}  // namespace ferry::mindspore
