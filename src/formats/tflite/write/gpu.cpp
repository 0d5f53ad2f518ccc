// LiteRT's GPU delegate, as its compatibility check and its model builder have it.
#include <algorithm>
#include <array>

#include "formats/tflite/write/runtimes.h"
#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/shaping.h"

namespace ferry::tflite {
namespace {

// It computes on quantized tensors as on the floats that they stand for.
constexpr TypeSet reals = f32 | q8 | qu8;
constexpr TypeSet numbers = reals | i32;

constexpr auto kernels = std::to_array<Kernel>({
    {"ABS NEG SIGN FLOOR SQRT RSQRT SQUARE EXP LOG SIN COS TANH LOGISTIC HARD_SWISH ELU GELU", reals, 4, 1},
    {"RELU RELU6 RELU_N1_TO_1 LEAKY_RELU PRELU QUANTIZE SUM MEAN REDUCE_PROD REDUCE_MIN REDUCE_MAX", reals, 4, 1},
    {"ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD MINIMUM MAXIMUM", numbers},
    {"EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", numbers},
    {"POW SQUARED_DIFFERENCE", reals},
    {"LOGICAL_AND", boolean},
    {"SELECT_V2", f32},
    {"CAST", f32 | i32 | i64 | boolean},
    {"DEQUANTIZE", reals | f16},
    {"CUMSUM", f32, 4, 1},
    {"RESHAPE", numbers | i64 | boolean, maximumRank},
    {"TRANSPOSE TILE CONCATENATION SPLIT SPLIT_V GATHER", numbers, 4, 1},
    {"STRIDED_SLICE", numbers, 4, 3},
    {"PAD MIRROR_PAD", reals, 4, 4},
    {"DEPTH_TO_SPACE SPACE_TO_DEPTH RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", reals},
    {"CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV MAX_POOL_2D AVERAGE_POOL_2D", reals},
    {"FULLY_CONNECTED SOFTMAX", reals, 4, 2},
    {"BATCH_MATMUL", reals, 4, 3},
});

// One operand must have the result's shape. The other has its rank too, or is a constant scalar or vector.
bool broadcastsOddly(const Call& call) {
  const Term& result = call.output();
  const auto isWhole = [&](const Term* operand) { return operand->shape() == result.shape(); };
  const auto isAligned = [&](const Term* operand) {
    return operand->rank() == result.rank() || (weightsOf(operand->value) && operand->rank() <= 1);
  };
  return std::ranges::none_of(call.inputs, isWhole) || !std::ranges::all_of(call.inputs, isAligned);
}

bool broadcastsBranch(const Call& call) {
  return std::ranges::any_of(std::span(call.inputs).subspan(1), [&](const Term* branch) {
    return branch->shape() != call.output().shape() && !(branch->constant() && branch->rank() == 0);
  });
}

bool selectsMatrices(const Call& call) {
  return std::ranges::any_of(std::span(call.inputs).subspan(1),
                             [](const Term* branch) { return !branch->constant() && branch->rank() == 2; });
}

bool castsBetweenBoolsAndIntegers(const Call& call) {
  const DType from = call.input().dtype();
  const DType to = call.output().dtype();
  return !isFloat(from) && !isFloat(to) && isInteger(from) != isInteger(to);
}

bool padsBatch(const Call& call) { return call.spells<Pad>()->before[0] != 0 || call.spells<Pad>()->after[0] != 0; }

bool broadcastsBatch(const Call& call) {
  const int64_t batchAxes = call.output().rank() - 2;
  return std::ranges::any_of(call.inputs, [&](const Term* factor) {
    return factor->rank() != batchAxes + 2 ||
           part(factor->shape(), 0, batchAxes) != part(call.output().shape(), 0, batchAxes);
  });
}

bool computesInt64(const Call& call) {
  return call.anyTerm([](const Term& term) { return !term.constant() && term.dtype() == DType::Int64; });
}

bool hasOddRank(const Call& call) {
  return call.anyTerm([](const Term& term) {
    return !term.constant() && term.type.isRanked() && (term.rank() == 0 || term.rank() > 4);
  });
}

constexpr std::string_view check = "tflite/tools/versioning/gpu_compatibility.cc";
constexpr std::string_view builder = "tflite/delegates/gpu/common/model_builder.cc";

constexpr auto quirks = std::to_array<Quirk>({
    {"ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD POW MINIMUM MAXIMUM SQUARED_DIFFERENCE PRELU "
     "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL LOGICAL_AND",
     broadcastsOddly, Limit::Broadcast, "does not broadcast so", check},
    {"SELECT_V2", broadcastsBranch, Limit::Broadcast, "does not broadcast", check},
    {"SELECT_V2", selectsMatrices, ranksFrom(3, 4), "takes no matrices", check},
    {"CAST", castsBetweenBoolsAndIntegers, Limit::Attribute, "does not go between bools and integers", builder},
    {"MIRROR_PAD", [](const Call& call) { return call.integer("mode") != 0; }, Limit::Attribute, "only reflects",
     check},
    {"PAD MIRROR_PAD", padsBatch, Limit::Attribute, "does not pad the batch", builder},
    {"STRIDED_SLICE", [](const Call& call) { return std::ranges::min(call.spells<Slice>()->steps) < 0; },
     Limit::Attribute, "does not step backwards", builder},
    {"GATHER", [](const Call& call) { return call.input(1).rank() != 1 || call.integer("batch_dims") > 0; },
     Limit::Attribute, "takes only a list of indices", check},
    {"GATHER", hasWideIndices, {Limit::IndexType, DType::Int32}, "takes only int32 indices", check},
    {"TRANSPOSE_CONV", hasActivation, Limit::Activation, "has no fused activation", builder},
    {"DEPTHWISE_CONV_2D", [](const Call& call) { return call.integer("depth_multiplier") > 1; }, Limit::Groups,
     "gives one result for each channel", check},
    {"FULLY_CONNECTED", hasBlockWeights, Limit::Op, "has no weights in blocks", builder},
    {"BATCH_MATMUL", [](const Call& call) { return call.integer("adj_x") || call.integer("adj_y"); }, Limit::Attribute,
     "ignores its flags for transposing", builder},
    {"BATCH_MATMUL", broadcastsBatch, Limit::Broadcast, "does not broadcast", builder},
    {"*", computesInt64, noAnswer, "has no int64", check},
    {"RESHAPE", hasOddRank, noAnswer, "takes 1 to 4 axes", builder},
    {"input", hasDynamicShape, Limit::DynamicShape, "needs fixed shapes", builder},
});

}  // namespace

const Runtime gpuDelegate{
    .name = "the GPU delegate", .severity = Severity::Device, .kernels = kernels, .quirks = quirks, .maxRank = 4};

}  // namespace ferry::tflite
