// The forms that LiteRT's GPU accelerator takes and then gets wrong, or on which the model fails to load.
// A file cannot keep an op from the GPU, so none of these may be written.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/words.h"
#include "formats/tflite/write/gpu/constants.h"
#include "formats/tflite/write/gpu/neighbours.h"
#include "formats/tflite/write/gpu/non_finite.h"
#include "formats/tflite/write/runtimes.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/unary.h"
#include "rewrite/analysis/bounds.h"

namespace ferry::tflite {
namespace {

constexpr std::string_view ran = "run in LiteRT 2.4.1";

// Like `ofInputs`, for a fault of any op that depends on the call as well as on the input.
template <bool (*Applies)(const Call&, size_t slot), Term* (*Change)(Speller&, Term*)>
constexpr Quirk ofOperands(std::string_view fault) {
  const auto appliesToAny = [](const Call& call) {
    for (size_t slot = 0; slot < call.inputs.size(); ++slot)
      if (call.inputs[slot] && Applies(call, slot)) return true;
    return false;
  };
  const Cure cure = [](Speller& out, const Call& call) {
    Terms inputs = call.inputs;
    for (size_t slot = 0; slot < inputs.size(); ++slot)
      if (inputs[slot] && Applies(call, slot)) inputs[slot] = Change(out, inputs[slot]);
    return out.again(call, inputs);
  };
  return {"*", appliesToAny, cure, fault, ran};
}

std::optional<double> uniformValueOf(const Term& term) {
  return gpuConstantOf(term) ? gpuConstantOf(term)->uniformValue() : std::nullopt;
}

// Sizes and element types

// LiteRT runs these ops as it loads a model, if their inputs are known by then.
bool isKnownAtLoad(const Term& term) {
  if (term.constant() || term.isMadeBy("SHAPE")) return true;
  return term.maker && hasWord("CONCATENATION GATHER MUL REDUCE_PROD RESHAPE STRIDED_SLICE", term.maker->op) &&
         !term.maker->anyInput([](const Term& input) { return !isKnownAtLoad(input); });
}

bool hasDynamicResult(const Call& call) {
  return !std::ranges::all_of(call.outputs, [](const Term* result) { return result->type.isStatic(); });
}

// Trials do not work sizes out, so this can only judge the file's own calls.
bool takesLateSizes(const Call& call) {
  if (call.op == "TRANSPOSE_CONV") return hasComputedSizes(call);
  if (!hasDynamicResult(call) && hasWord("CAST SLICE DYNAMIC_UPDATE_SLICE", call.op)) return false;
  return call.anyInput([](const Term& input) { return input.holdsSizes && !isKnownAtLoad(input); });
}

Terms filledWithNothing(Speller& out, const Call& call) { return {filled(out, &call.output())}; }

// Given no shape, RESHAPE makes a scalar.
Terms withoutShape(Speller& out, const Call& call) { return out.again(call, {call.inputs[0]}); }

template <TypeSet Types>
bool holds(const Call& call) {
  return call.anyInput([](const Term& term) { return (Types & typeSetOf(term.element())) != 0; });
}

bool narrowsIntegers(const Call& call) {
  const DType from = call.input().dtype();
  const DType to = call.output().dtype();
  if (!isInteger(from) || !isInteger(to) || byteSize(from) > 4 || byteSize(to) > 2) return false;
  return lowestOf(from) < lowestOf(to) || highestOf(from) > highestOf(to);
}

bool showsStoredIntegers(const Call& call) {
  const auto isHeldAsFloats = [](const Term& term) {
    return term.element().isPerTensor() && byteSize(term.dtype()) == 1;
  };
  return call.input().element() != call.output().element() && call.anyTerm(isHeldAsFloats);
}

// Elementwise ops

bool isRepeated(const Call& call, size_t slot) {
  return !hasWord("ADD MUL CONCATENATION IF WHILE", call.op) && !call.input(slot).constant() &&
         std::ranges::contains(std::span(call.inputs).first(slot), call.inputs[slot]);
}

// (x + 1.5 * 2^23) - 1.5 * 2^23 rounds x, unless both steps are in one shader, whose compiler cancels them.
bool isRoundedByAddition(const Call& call, size_t slot) {
  if (!hasWord("ADD SUB", call.op) || call.output().element() != DType::Float32) return false;
  const double addend = std::abs(uniformValueOf(call.input(1 - slot)).value_or(0));
  return addend >= 0x1p22 && addend <= 0x1p24 && call.input(slot).maker && call.input(slot).rank() > 0;
}

// A fraction of a negative number is NaN anyway.
bool mayMeetBadBase(const Call& call) {
  const double exponent = uniformValueOf(call.input(1)).value_or(0);
  const bool isPositiveFraction = exponent > 0 && exponent != std::floor(exponent);
  return !isPositiveFraction && boundsOf(call.node->input()).min <= 0;
}

bool hasOddSlope(const Call& call) {
  const double slope = call.spells<LeakyRelu>()->slope;
  return slope < 0 || slope > 1;
}

bool lacksSlopeForEachChannel(const Call& call) {
  const Constant* slopes = gpuConstantOf(call.input(1));
  if (!slopes || slopes->shape().empty() || call.input().rank() < 2) return true;
  return slopes->count() != slopes->shape().back() || call.input().shape().back() != slopes->count();
}

// Layers

bool hasComputedWeights(const Call& call) { return !gpuConstantOf(call.input(1)); }

bool hasBias(const Call& call) { return call.inputs.size() > 2 && call.inputs[2]; }

bool hasComputedBias(const Call& call) {
  const size_t slot = call.op == "TRANSPOSE_CONV" ? 3 : 2;
  return slot < call.inputs.size() && call.inputs[slot] && !gpuConstantOf(call.input(slot));
}

// The spelling of an integer model leaves that RESHAPE out.
bool flattensItsInput(const Call& call) { return call.input().shape() != call.node->input()->shape(); }

Terms flattenedFirst(Speller& out, const Call& call) {
  const Type& rows = call.node->input()->type();
  Terms inputs = call.inputs;
  inputs[0] = out.call(rows, "RESHAPE", {inputs[0], out.newShape(rows.shape())});
  return out.again(call, inputs);
}

// It runs such a convolution as a FULLY_CONNECTED.
bool hasInt8PointWeights(const Call& call) {
  const Term& weights = call.input(1);
  return weights.dtype() == DType::Int8 && weights.shape()[1] == 1 && weights.shape()[2] == 1;
}

bool ignoresGroups(const Call& call) {
  return call.spells<Conv>()->groups > 1 && (hasComputedWeights(call) || hasInt8PointWeights(call));
}

bool ignoresStrides(const Call& call) { return call.spells<Conv>()->window.isStrided() && hasInt8PointWeights(call); }

// It works SAME out from the size of the input, and not from that of the result.
bool padsOtherwise(const Call& call) {
  if (call.integer("padding") != static_cast<int>(schema::Padding::SAME)) return false;
  const Window& window = call.spells<ConvTranspose>()->window;
  Window same = window;
  same.same = true;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t kernel = call.input(1).shape()[axis + 1].value();
    if (same.padding(axis, call.input(2).shape()[axis + 1], kernel).first != window.padBefore[axis]) return true;
  }
  return false;
}

bool mayPoolBelowFloor(const Call& call) {
  return std::max(boundsOf(call.node->input()).min, call.spells<Pool>()->activation.min) < -10000;
}

// Ops that move or pick elements

Terms withScaleForEachRow(Speller& out, const Call& call) {
  const Constant& table = *call.input(1).constant();
  Quantization parameters = *table.element().quantization;
  parameters.scales = std::vector(table.shape()[0], parameters.scales.front());
  parameters.zeroPoints = {0};
  Term* rows = out.constant(table.relabelled({table.dtype(), parameters}), call.input(1).name);
  rows->attributes = call.input(1).attributes;
  return out.again(call, {call.inputs[0], rows});
}

int64_t spareLanesOf(const Call& call) { return (4 - (call.input().shape().back().valueOr(0) % 4)) % 4; }

// Unless the parts are whole vectors, the shader has a line for each element of a row.
bool splitsLongRowsOddly(const Call& call) {
  const Dim& length = call.node->input()->shape().back();
  const auto isOddPart = [&](const Term* part) {
    return part->shape().back() != length && part->shape().back().valueOr(0) % 4 != 0;
  };
  return length.valueOr(0) > 1024 && std::ranges::any_of(call.outputs, isOddPart);
}

// Among equal elements the first are picked, so the added ones never are.
Terms withFullVectors(Speller& out, const Call& call) {
  const Term& x = call.input();
  Shape added = x.shape();
  Shape whole = x.shape();
  added.back() = spareLanesOf(call);
  whole.back() = whole.back() + added.back();
  const Tensor lowest = Tensor::ofReals(DType::Float64, {}, {-Clamp::unbounded}).converted(x.element());
  Term* filler = out.constant(Constant::splat(lowest, fixedSizes(added)));
  Term* full = out.call(x.type.withShape(whole), "CONCATENATION", {call.inputs[0], filler}, {{"axis", x.rank() - 1}});
  return out.again(call, {full, call.inputs[1]});
}

bool updatesOddly(const Call& call) {
  const bool isPlain = call.input().rank() == 4 && call.input().element() == DType::Float32 &&
                       !gpuConstantOf(call.input(0)) && !gpuConstantOf(call.input(1));
  return hasComputedSizes(call) && !isPlain;
}

// The GPU leaves it to the CPU then.
Terms startingAtInt64(Speller& out, const Call& call) {
  Term* start = out.call(call.input(2).type.withElement(DType::Int64), "CAST", {call.inputs[2]});
  return out.again(call, {call.inputs[0], call.inputs[1], start});
}

bool lacksFourAxes(const Call& call) { return call.input().rank() < 4; }

constexpr std::string_view sizesWhileRunning =
    "finds its result's size only as it runs, which keeps a model from loading; fix any dynamic axes of the inputs";

// Those that it takes with 8 and 16 bits, and that compute or may have a constant operand.
constexpr std::string_view integerOps =
    "ABS ADD SUB MUL DIV MINIMUM MAXIMUM RIGHT_SHIFT EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL "
    "SUM REDUCE_PROD REDUCE_MIN REDUCE_MAX CONCATENATION GATHER SELECT_V2 PAD PADV2";

constexpr auto quirks = std::to_array<Quirk>({
    {"WHERE IF WHILE", hasDynamicResult, Limit::DynamicShape, sizesWhileRunning, ran},
    {"*", takesLateSizes, noAnswer, sizesWhileRunning, ran},
    {"RESHAPE CAST", [](const Call& call) { return call.output().isEmpty(); }, filledWithNothing,
     "crashes on a tensor without elements", ran},
    {"SPLIT_V", [](const Call& call) { return call.anyTerm([](const Term& term) { return term.isEmpty(); }); },
     Limit::EmptyTensor, "gives zeros if a part is empty", ran},
    {"RESHAPE", givesScalar, withoutShape, "takes a scalar's shape, a constant without data, for a computed one", ran},
    {integerOps, holds<i8 | u8 | i16 | u16 | u32>, {Limit::ElementType, DType::Int32}, "crashes on this type", ran},
    {integerOps, holds<q16>, {Limit::Quantization, DType::Other}, "takes quantized int16 for plain integers", ran},
    {"CAST", narrowsIntegers, Limit::Attribute, "does not wrap integers", ran},
    {"RESHAPE BITCAST", showsStoredIntegers, Limit::Attribute, "sees the numbers that quantized integers stand for",
     ran},

    ofOperands<isMisreadConstant, asComputed>("misreads this constant, or takes none"),
    {"DEQUANTIZE", hasWeightsOfFewAxes, dequantizedInFourAxes, "misplaces the axes of these weights", ran},
    ofOperands<isRepeated, castAlike>("crashes on an input that is given twice, or leaves it"),
    ofOperands<mergesWrongly, castAlike>("is merged wrongly with the op before it"),
    ofOperands<isRoundedByAddition, throughMemory>("loses the rounding of the sum before it"),
    {"output result", isReadAgain, copied, "merges it away into an op that reads it", ran},
    ofInputs<mayHaveNonFiniteLanes, throughMemory>(
        "SUM MEAN REDUCE_PROD CONV_2D TRANSPOSE_CONV FULLY_CONNECTED BATCH_MATMUL", "takes in the spare lanes", ran),

    {"NOT_EQUAL", holds<f32>, Limit::Attribute, "is false for NaN", ran},
    {"SOFTMAX", meetsInfinity, Limit::Op, "gives NaN for a row that starts with minus infinity", ran},
    {"TOPK_V2", meetsInfinity, Limit::Op, "misses minus infinity", ran},
    {"SUM MEAN", maySumInfinity, withInfinityRestored, "may give NaN for an infinity", ran},
    {"RELU RELU6 RELU_N1_TO_1 LEAKY_RELU PRELU TANH MINIMUM MAXIMUM", mayClampNan, withNanRestored, "drops NaN", ran},
    {"ADD SUB MUL DIV", [](const Call& call) { return hasActivation(call) && mayClampNan(call); }, Limit::Activation,
     "drops NaN in its activation", ran},

    {"ADD SUB MUL DIV", [](const Call& call) { return hasActivation(call) && holds<i32>(call); }, Limit::Activation,
     "gives zeros for integers with an activation", ran},
    {"POW", mayMeetBadBase, Limit::Op, "is wrong for a base that is not positive", ran},
    {"ATAN2", [](const Call& call) { return boundsOf(call.node->input(1)).min <= 0; }, Limit::Op,
     "is wrong at the origin", ran},
    {"LEAKY_RELU", hasOddSlope, Limit::Op, "is wrong for a slope outside 0 to 1", ran},
    {"PRELU", lacksSlopeForEachChannel, Limit::Op, "fails on other slopes than one for each channel", ran},
    {"SELECT_V2",
     [](const Call& call) { return call.input().rank() > 0 && call.input().rank() < call.output().rank(); },
     Limit::Broadcast, "misplaces the axes of its condition", ran},

    {"CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED", hasComputedBias, Limit::ExtraOperand,
     "crashes on a computed bias", ran},
    {"FULLY_CONNECTED", [](const Call& call) { return hasBias(call) && hasComputedWeights(call); }, Limit::ExtraOperand,
     "drops the bias if the weights are computed", ran},
    {"FULLY_CONNECTED SOFTMAX", [](const Call& call) { return call.input().rank() < 2; }, ranksFrom(2, 4),
     "takes a vector for a batch", ran},
    {"FULLY_CONNECTED", flattensItsInput, flattenedFirst, "does not flatten its input", ran},
    ofInputs<isPacked, unpacked>("CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE", "leaves 4-bit weights to the CPU", ran),
    {"CONV_2D", ignoresGroups, Limit::Groups, "ignores groups with these weights", ran},
    {"CONV_2D", ignoresStrides, Limit::Attribute, "ignores strides with these weights", ran},
    {"DEPTHWISE_CONV_2D", [](const Call& call) { return call.integer("depth_multiplier") > 1; }, Limit::Groups,
     "mixes up several results for each channel", ran},
    {"TRANSPOSE_CONV", padsOtherwise, Limit::Padding, "works this padding out wrongly", ran},
    {"MAX_POOL_2D", mayPoolBelowFloor, Limit::Op, "gives -10000 for all that is lower", ran},

    {"CUMSUM", [](const Call& call) { return call.integer("exclusive") || call.integer("reverse"); }, Limit::Attribute,
     "ignores its flags", ran},
    {"CUMSUM PAD PADV2 MIRROR_PAD", lacksFourAxes, ranksFrom(4, 4), "misplaces fewer than 4 axes", ran},
    {"PAD PADV2 MIRROR_PAD", [](const Call& call) { return call.input().element() == DType::Int32; }, Limit::Op,
     "gives zeros for integers", ran},
    {"PADV2", [](const Call& call) { return !std::isfinite(uniformValueOf(call.input(2)).value_or(NAN)); }, Limit::Op,
     "needs a finite constant", ran},
    {"GATHER", [](const Call& call) { return call.integer("batch_dims") > 0; }, Limit::Attribute, "ignores batch axes",
     ran},
    {"EMBEDDING_LOOKUP", [](const Call& call) { return call.input(1).element().isPerTensor(); }, withScaleForEachRow,
     "reads a scale for each row", ran},
    {"SPLIT SPLIT_V", splitsLongRowsOddly, Limit::Op, "takes minutes to compile for such long rows", ran},
    {"ONE_HOT", nullptr, Limit::Op, "misplaces axes, and reads its values as floats", ran},
    {"ARG_MAX", nullptr, Limit::Op, "misses very low maxima, and the first of equal ones", ran},
    {"TOPK_V2", [](const Call& call) { return holds<f32 | q8 | qu8>(call) && spareLanesOf(call) > 0; }, withFullVectors,
     "is wrong unless the axis is a multiple of 4", ran},
    {"DYNAMIC_UPDATE_SLICE", updatesOddly, startingAtInt64, "misplaces fewer than 4 axes, and crashes on constants",
     ran},
});

}  // namespace

const Runtime gpuFaults{.name = "the GPU delegate", .quirks = quirks};

}  // namespace ferry::tflite
