// What LiteRT's GPU accelerator takes. All else stays on the CPU, unless faults.cpp forbids it.
//
// The rows that were read in the compatibility check are limits of the older TFLite delegate, which apps still ship.
// A lowering always meets them.
#include <algorithm>
#include <array>

#include "formats/tflite/write/gpu/constants.h"
#include "formats/tflite/write/runtimes.h"
#include "ops/assembly.h"
#include "ops/shaping.h"

namespace ferry::tflite {
namespace {

// It computes on quantized tensors as on the floats that they stand for.
constexpr TypeSet reals = f32 | q8 | qu8;
constexpr TypeSet numbers = reals | i32;
constexpr TypeSet bytes = i8 | u8;

constexpr auto kernels = std::to_array<Kernel>({
    {"FLOOR CEIL ROUND SQUARE SIN COS POW ATAN2 CUMSUM TOPK_V2", f32},
    {"SQRT RSQRT EXP LOG ELU SQUARED_DIFFERENCE", f32 | q8},
    {"TANH LOGISTIC HARD_SWISH GELU RELU RELU6 RELU_N1_TO_1 LEAKY_RELU PRELU SOFTMAX MEAN", reals},
    {"NEG SIGN DIV FLOOR_DIV FLOOR_MOD REDUCE_PROD", f32 | i32},
    {"ABS", f32 | i32 | q8},
    {"ADD SUB MUL MINIMUM MAXIMUM SUM REDUCE_MIN REDUCE_MAX", numbers},
    {"LESS LESS_EQUAL GREATER GREATER_EQUAL", numbers},
    {"EQUAL", numbers | boolean},
    {"NOT_EQUAL", i32 | boolean | q8 | qu8},
    {"LOGICAL_NOT LOGICAL_AND LOGICAL_OR REDUCE_ALL REDUCE_ANY", boolean},
    {"RIGHT_SHIFT", i32},

    // Rules pass through int64 on their way to int32, so that is left to a quirk without an answer.
    {"CAST", f32 | i32 | f16 | bytes | boolean | i64},
    {"RESHAPE", numbers | f16 | bytes | boolean | i64, maximumRank},
    {"QUANTIZE", reals},
    {"DEQUANTIZE", f16 | q8 | qu8},

    {"TRANSPOSE", numbers | bytes | boolean},
    {"CONCATENATION GATHER SELECT_V2", numbers | boolean},
    {"TILE", numbers | bytes},
    {"STRIDED_SLICE", numbers | bytes, 4, 3},
    {"SPLIT SPLIT_V DEPTH_TO_SPACE SPACE_TO_DEPTH", reals},
    {"PAD PADV2 MIRROR_PAD", reals},
    {"DYNAMIC_UPDATE_SLICE", f32},
    {"EMBEDDING_LOOKUP", q8},

    {"CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV", reals},
    {"FULLY_CONNECTED", f32 | q8},
    {"MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", reals},
    {"BATCH_MATMUL", f32 | q8, 4, 3},
});

// One operand must have the result's shape. The other has its rank too, or is a constant scalar or vector.
bool broadcastsOddly(const Call& call) {
  const Term& result = call.output();
  const auto isWhole = [&](const Term* operand) { return operand->shape() == result.shape(); };
  const auto isAligned = [&](const Term* operand) {
    return operand->rank() == result.rank() || (gpuConstantOf(*operand) && operand->rank() <= 1);
  };
  return std::ranges::none_of(call.inputs, isWhole) || !std::ranges::all_of(call.inputs, isAligned);
}

bool broadcastsBranch(const Call& call) {
  return std::ranges::any_of(std::span(call.inputs).subspan(1), [&](const Term* branch) {
    return branch->shape() != call.output().shape() && branch->rank() > 0;
  });
}

bool padsBatch(const Call& call) { return call.spells<Pad>()->before[0] != 0 || call.spells<Pad>()->after[0] != 0; }

bool broadcastsBatch(const Call& call) {
  const int64_t batchAxes = call.output().rank() - 2;
  return std::ranges::any_of(call.inputs, [&](const Term* factor) {
    return factor->rank() != batchAxes + 2 ||
           part(factor->shape(), 0, batchAxes) != part(call.output().shape(), 0, batchAxes);
  });
}

bool computesPerAxis(const Call& call) {
  return call.anyTerm([](const Term& term) { return !term.constant() && term.element().isPerAxis(); });
}

bool computesInt64(const Call& call) {
  return call.anyTerm([](const Term& term) { return !term.constant() && term.dtype() == DType::Int64; });
}

bool reshapesManyAxes(const Call& call) {
  const bool isReal = reals & typeSetOf(call.input().element());
  return !isReal && std::max(call.input().rank(), call.output().rank()) > 4;
}

constexpr std::string_view ran = "run in LiteRT 2.4.1";
constexpr std::string_view check = "tflite/tools/versioning/gpu_compatibility.cc";

constexpr auto quirks = std::to_array<Quirk>({
    {"SELECT_V2", broadcastsBranch, Limit::Broadcast, "does not broadcast", ran},
    {"MIRROR_PAD", [](const Call& call) { return call.integer("mode") != 0; }, Limit::Attribute, "only reflects", ran},
    {"STRIDED_SLICE", [](const Call& call) { return std::ranges::min(call.spells<Slice>()->steps) < 0; },
     Limit::Attribute, "does not step backwards", ran},
    {"GATHER", [](const Call& call) { return call.input(1).rank() != 1; }, Limit::Attribute,
     "takes only a list of indices", ran},
    {"DYNAMIC_UPDATE_SLICE", [](const Call& call) { return call.input(2).constant() != nullptr; }, Limit::Op,
     "takes no constant start", ran},
    {"GATHER", hasWideIndices, {Limit::IndexType, DType::Int32}, "takes only int32 indices", ran},
    {"TOPK_V2",
     [](const Call& call) { return call.outputs[1]->dtype() != DType::Int32; },
     {Limit::IndexType, DType::Int32},
     "gives only int32 indices",
     ran},
    {"*", computesPerAxis, Limit::Quantization, "takes scales along an axis only for weights", ran},
    {"*", computesInt64, noAnswer, "has no int64", ran},
    {"RESHAPE", reshapesManyAxes, noAnswer, "takes more than 4 axes only for floats", ran},
    {"RESHAPE CAST", [](const Call& call) { return call.input().constant() != nullptr; }, noAnswer,
     "takes no constant of this type", ran},
    {"input", hasDynamicShape, Limit::DynamicShape, "needs fixed shapes", check},

    {binaryOps, broadcastsOddly, Limit::Broadcast, "does not broadcast so", check},
    {"PAD PADV2 MIRROR_PAD", padsBatch, Limit::Attribute, "does not pad the batch", check},
    {"TRANSPOSE_CONV", hasActivation, Limit::Activation, "has no fused activation", check},
    {"FULLY_CONNECTED EMBEDDING_LOOKUP", hasBlockWeights, withWideWeights, "has no weights in blocks", check},
    {"BATCH_MATMUL", [](const Call& call) { return call.integer("adj_x") || call.integer("adj_y"); }, Limit::Attribute,
     "ignores its flags for transposing", check},
    {"BATCH_MATMUL", broadcastsBatch, Limit::Broadcast, "does not broadcast", check},
});

}  // namespace

const Runtime gpuDelegate{
    .name = "the GPU delegate", .severity = Severity::Device, .kernels = kernels, .quirks = quirks, .maxRank = 4};

}  // namespace ferry::tflite
