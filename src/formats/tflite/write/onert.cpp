// The CPU backend of onert 0.1.0, as measured. Its integer kernels are not listed: quantized nodes keep their form.
#include <array>

#include "base/text.h"
#include "formats/tflite/write/runtime.h"
#include "formats/tflite/write/spelling.h"
#include "ops/convolution.h"
#include "ops/indexing.h"
#include "ops/reduction.h"

namespace ferry::tflite {
namespace {

using namespace types;  // NOLINT(google-build-using-namespace): the table would drown in prefixes
using enum Code;

constexpr TypeSet numbers = f32 | i32 | i64;

// Past these ranks it mostly gives wrong numbers instead of an error.
constexpr auto kernels = std::to_array<Kernel>({
    {ABS, f32},
    {NEG, numbers},
    {FLOOR, f32},
    {ROUND, f32},
    {SQRT, f32},
    {RSQRT, f32},
    {SQUARE, f32},
    {EXP, f32},
    {LOG, f32},
    {SIN, f32},
    {COS, f32},
    {TANH, f32},
    {LOGISTIC, f32},
    {ELU, f32},
    {GELU, f32},
    {LOGICAL_NOT, boolean},
    {RELU, f32},
    {RELU6, f32},
    {LEAKY_RELU, f32},

    {ADD, numbers},
    {SUB, numbers},
    {MUL, numbers},
    {DIV, f32},
    {FLOOR_DIV, f32 | i32, 4},
    {FLOOR_MOD, f32 | i64, 4},
    {POW, f32, 4},
    {MINIMUM, f32 | i32, 4},
    {MAXIMUM, f32, 4},
    {SQUARED_DIFFERENCE, f32, 4, 1},
    {EQUAL, numbers | boolean, 4},
    {NOT_EQUAL, numbers | boolean, 4},
    {LESS, numbers, 4},
    {LESS_EQUAL, numbers, 4},
    {GREATER, numbers, 4},
    {GREATER_EQUAL, numbers, 4},
    {LOGICAL_AND, boolean, 4},
    {LOGICAL_OR, boolean, 4},
    {SELECT_V2, f32, 4},
    {CAST, numbers | boolean | u8},

    {SUM, f32 | i32, 4},
    {MEAN, f32, 4},
    {REDUCE_PROD, f32 | i32, 4},
    {REDUCE_MAX, f32 | i32, 4},
    {REDUCE_ALL, boolean, 4},
    {REDUCE_ANY, boolean, 4},
    {ARG_MAX, f32 | i32},
    {ARG_MIN, f32 | i32},

    {RESHAPE, numbers | boolean | i8 | u8, maximumRank},
    {SHAPE, numbers | boolean | i8 | u8, maximumRank},
    {RANGE, f32 | i32},
    {TRANSPOSE, f32 | i32, 6, 1},
    {BROADCAST_TO, f32 | i32, 5},
    {STRIDED_SLICE, numbers, 5, 1},
    {SLICE, f32, 4, 1},
    {TILE, f32, 6, 1},
    {CONCATENATION, numbers},
    {SPLIT, numbers},
    {PAD, f32, 4, 1},
    {PADV2, f32, 4, 1},
    {SPACE_TO_BATCH_ND, f32, 4, 4},
    {GATHER, f32 | i32},
    {ONE_HOT, f32},

    {CONV_2D, f32},
    {DEPTHWISE_CONV_2D, f32},
    {CONV_3D, f32, 4},  // it has none, and the limit asks for 2-D ones
    {MAX_POOL_2D, f32},
    {AVERAGE_POOL_2D, f32},
    {RESIZE_BILINEAR, f32},
    {FULLY_CONNECTED, f32, 2, 2},  // it ignores keep_num_dims
    {BATCH_MATMUL, f32, 4},
    {SOFTMAX, f32},
    {L2_NORMALIZATION, f32, 4},
    {IF, all},
    {WHILE, all},
});

Verdict quirks(Code code, const Node& node) {
  const DType result = node.output()->dtype();
  if (code == CAST && !(plain(result) & (numbers | boolean | u8)))
    return Refusal{Limit::ElementType, text("onert has no CAST to ", result)};
  if (const auto* reduce = node.as<Reduce>(); reduce && !reduce->keepsAxes && node.input()->rank() == 4 &&
                                              reduce->axes != Ints{3} && reduce->axes != Ints{1, 2} &&
                                              reduce->axes.size() < 3)
    return Refusal{Limit::Attribute, "onert cannot drop these axes of an image"};
  return std::nullopt;
}

bool hasTooManyAxes(const Value* value) {
  return value->type().isRanked() && value->rank() > 6 && (value->isInput() || value->isOutput());
}

Verdict hazards(Code code, const Node& node) {
  const auto refuse = [&](Limit limit, const char* form) {
    return Refusal{limit, message("onert computes ", nameOf(code), form, " wrongly; ", option("target", "one"),
                                  " writes it as it is")};
  };
  if (code == SPLIT_V || code == UNIDIRECTIONAL_SEQUENCE_LSTM) return refuse(Limit::Op, "");
  if (code == CONV_2D && node.as<Conv>()->groups > 1) return refuse(Limit::Groups, " with groups");
  if (code == GATHER && node.as<Gather>()->batchAxes > 0) return refuse(Limit::Attribute, " with batch axes");
  if ((code == ARG_MAX || code == ARG_MIN) && node.input()->dtype() == DType::Int8)
    return Refusal{Limit::ElementType, refuse(Limit::Op, " of int8").reason, DType::Int32};
  if (code == ONE_HOT && node.input()->dtype() != DType::Int32)
    return Refusal{Limit::IndexType, refuse(Limit::Op, " of int64").reason, DType::Int32};
  if (code == ONE_HOT && !node.op().symbols().empty()) return refuse(Limit::Op, " with a dynamic depth");
  if (code == STRIDED_SLICE && !hasConstantBounds(node)) return refuse(Limit::Attribute, " with computed bounds");
  if (code == RESHAPE && (hasTooManyAxes(node.input()) || hasTooManyAxes(node.output())))
    return Refusal{Limit::Op, message("onert crashes on an input or output of more than 6 axes; ",
                                      option("target", "one"), " writes it as it is")};
  // It never allocates their results once anything upstream has a computed size, even one that is always the same.
  if (code == LOG_SOFTMAX || code == DEPTH_TO_SPACE || code == SPACE_TO_DEPTH || code == BATCH_TO_SPACE_ND)
    return refuse(Limit::Op, "");
  const Kernel* kernel = onert.kernelFor(code);
  return kernel && code != CONV_3D ? onert.judgeRanks(*kernel, node) : std::nullopt;
}

}  // namespace

const Runtime onert{"onert", kernels, quirks, hazards, true};

}  // namespace ferry::tflite
