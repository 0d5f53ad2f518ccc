// LiteRT's GPU delegate, as its compatibility check and its model builder have it.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/tflite/write/runtime.h"
#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/convolution.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/shaping.h"

namespace ferry::tflite {
namespace {

using namespace types;  // NOLINT(google-build-using-namespace): the table would drown in prefixes
using enum Code;

// It computes on quantized tensors as on the floats that they stand for.
constexpr TypeSet reals = f32 | q8 | qu8;
constexpr TypeSet numbers = reals | i32;

constexpr Kernel on(TypeSet types, Code code, uint8_t minRank = 1) { return {code, types, 4, minRank}; }

// clang-format off
constexpr auto kernels = std::to_array<Kernel>({
    on(reals, ABS), on(reals, NEG), on(reals, SIGN), on(reals, FLOOR), on(reals, SQRT), on(reals, RSQRT),
    on(reals, SQUARE), on(reals, EXP), on(reals, LOG), on(reals, SIN), on(reals, COS), on(reals, TANH),
    on(reals, LOGISTIC), on(reals, HARD_SWISH), on(reals, ELU), on(reals, GELU), on(reals, RELU), on(reals, RELU6),
    on(reals, RELU_N1_TO_1), on(reals, LEAKY_RELU),

    on(numbers, ADD, 0), on(numbers, SUB, 0), on(numbers, MUL, 0), on(numbers, DIV, 0), on(numbers, FLOOR_DIV, 0),
    on(numbers, FLOOR_MOD, 0), on(reals, POW, 0), on(numbers, MINIMUM, 0), on(numbers, MAXIMUM, 0),
    on(reals, SQUARED_DIFFERENCE, 0), on(reals, PRELU), on(numbers, EQUAL, 0), on(numbers, NOT_EQUAL, 0),
    on(numbers, LESS, 0), on(numbers, LESS_EQUAL, 0), on(numbers, GREATER, 0), on(numbers, GREATER_EQUAL, 0),
    on(boolean, LOGICAL_AND, 0), on(f32, SELECT_V2, 0),

    {CAST, f32 | i32 | i64 | boolean, 4}, on(reals, QUANTIZE), on(reals | f16, DEQUANTIZE, 0),
    on(reals, SUM), on(reals, MEAN), on(reals, REDUCE_PROD), on(reals, REDUCE_MIN), on(reals, REDUCE_MAX), on(f32, CUMSUM),

    {RESHAPE, numbers | i64 | boolean, maximumRank}, on(numbers, TRANSPOSE), on(numbers, STRIDED_SLICE, 3),
    on(numbers, TILE), on(numbers, CONCATENATION), on(numbers, SPLIT), on(numbers, SPLIT_V), on(reals, PAD, 4),
    on(reals, MIRROR_PAD, 4), on(reals, DEPTH_TO_SPACE), on(reals, SPACE_TO_DEPTH), on(numbers, GATHER),

    on(reals, CONV_2D), on(reals, DEPTHWISE_CONV_2D), on(reals, TRANSPOSE_CONV), on(reals, MAX_POOL_2D),
    on(reals, CONV_3D),  // it has none, and the limit asks for 2-D ones
    on(reals, AVERAGE_POOL_2D), on(reals, RESIZE_BILINEAR), on(reals, RESIZE_NEAREST_NEIGHBOR),
    on(reals, FULLY_CONNECTED, 2), on(reals, BATCH_MATMUL, 3), on(reals, SOFTMAX, 2),
});
// clang-format on

// One operand has the result's shape. The other has its rank too, or is a constant scalar or vector.
bool broadcastsPlainly(const Node& node) {
  const Value* result = node.output();
  const auto isWhole = [&](const Value* operand) { return operand->shape() == result->shape(); };
  const auto isAligned = [&](const Value* operand) {
    return operand->rank() == result->rank() || (weightsOf(operand) && operand->rank() <= 1);
  };
  return std::ranges::any_of(node.inputs(), isWhole) && std::ranges::all_of(node.inputs(), isAligned);
}

Verdict judgeSelect(const Node& node, const auto& refuse) {
  for (const Value* branch : {node.input(1), node.input(2)}) {
    if (branch->shape() != node.output()->shape() && !(branch->constant() && branch->rank() == 0))
      return refuse(Limit::Broadcast, "that broadcasts");
    if (!branch->constant() && branch->rank() == 2)
      return Refusal{
          .limit = Limit::Rank, .reason = refuse(Limit::Rank, "on matrices").reason, .minRank = 3, .maxRank = 4};
  }
  return std::nullopt;
}

Verdict quirks(Code code, const Node& node) {
  const auto refuse = [&](Limit limit, const char* form) {
    return Refusal{limit, text("the GPU delegate has no ", nameOf(code), " ", form)};
  };
  if (node.is<Binary>() && !broadcastsPlainly(node)) return refuse(Limit::Broadcast, "that broadcasts so");
  if (code == SELECT_V2) return judgeSelect(node, refuse);
  if (code == CAST && isInteger(node.input()->dtype()) != isInteger(node.output()->dtype()) &&
      !isFloat(node.input()->dtype()) && !isFloat(node.output()->dtype()))
    return refuse(Limit::Attribute, "between bools and integers");
  if (code == MIRROR_PAD && node.as<Pad>()->mode != Pad::Mode::Reflect) return refuse(Limit::Attribute, "in this mode");
  if (node.is<Pad>() && (node.as<Pad>()->before[0] != 0 || node.as<Pad>()->after[0] != 0))
    return refuse(Limit::Attribute, "along the batch");
  if (code == STRIDED_SLICE && std::ranges::min(node.as<Slice>()->steps) < 0)
    return refuse(Limit::Attribute, "backwards");
  if (code == GATHER && (node.input(1)->rank() != 1 || node.as<Gather>()->batchAxes > 0))
    return refuse(Limit::Attribute, "but for a list of indices");
  if (code == GATHER && node.input(1)->dtype() != DType::Int32)
    return Refusal{Limit::IndexType, refuse(Limit::Op, "for 64-bit indices").reason, DType::Int32};
  if (code == TRANSPOSE_CONV && !node.as<ConvTranspose>()->activation.isNone())
    return refuse(Limit::Activation, "with an activation");
  if (code == DEPTHWISE_CONV_2D && node.input(1)->dim(0) != node.input()->dim(-1))
    return refuse(Limit::Groups, "with several results for each channel");
  if (const auto* product = node.as<MatMul>()) {
    // Its model builder does not read these flags.
    if (product->transposeA || product->transposeB) return refuse(Limit::Attribute, "that transposes");
    const int64_t batchAxes = node.output()->rank() - 2;
    for (const Value* factor : node.inputs())
      if (factor->rank() != batchAxes + 2 ||
          part(factor->shape(), 0, batchAxes) != part(node.output()->shape(), 0, batchAxes))
        return refuse(Limit::Broadcast, "that broadcasts");
  }
  return std::nullopt;
}

Verdict leftovers(Code code, const Node& node) {
  for (const Value* value : joined(node.inputs(), node.outputs())) {
    if (value->constant() || !value->type().isRanked()) continue;
    if (value->dtype() == DType::Int64) return Refusal{Limit::ElementType, "the GPU delegate has no int64"};
    if (code == RESHAPE && (value->rank() > 4 || value->rank() == 0))
      return Refusal{Limit::Rank, "the GPU delegate takes 1 to 4 axes"};
  }
  return std::nullopt;
}

}  // namespace

const Runtime gpuDelegate{.name = "the GPU delegate", .kernels = kernels, .quirks = quirks, .leftovers = leftovers};

}  // namespace ferry::tflite
