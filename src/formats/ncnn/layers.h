// What the reader and the writer both know of ncnn's files: the keys of each layer, and the meaning of their numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/recurrent.h"

namespace ferry::ncnn {

constexpr std::string_view magic = "7767517";
constexpr int64_t mostAxes = 4;       // of a Mat, beside its batch
constexpr int64_t unset = -233;       // as a size: absent, or all that is left. As padding: `same`.
constexpr int64_t sameLower = -234;   // padding as `same`, with any odd element before
constexpr int64_t noBatchAxis = 233;  // for a Reshape
constexpr int64_t keyCount = 32;
constexpr int64_t firstArrayKey = -23300;  // and downwards

// What a layer's main weights start with. After any other number come 256 floats, and then a byte for each weight.
enum class Tag : uint32_t {
  Float32 = 0,
  Table = 1,
  Float16 = 0x01306B47,
  BFloat16 = 0x01348B83,
  Int8 = 0x000D4B38,
  OldFloat32 = 0x0002C056,
};
constexpr int64_t tableSize = 256;

// clang-format off
enum class BinaryOp : uint8_t {
  Add, Sub, Mul, Div, Max, Min, Pow, ReverseSub, ReverseDiv, ReversePow, Atan2, ReverseAtan2, Fmod, ReverseFmod,
  LogAddExp, FloorDiv, ReverseFloorDiv, Remainder, ReverseRemainder,
};
enum class UnaryOp : uint8_t {
  Abs, Neg, Floor, Ceil, Square, Sqrt, Rsqrt, Exp, Log, Sin, Cos, Tan, Asin, Acos, Atan, Reciprocal, Tanh, Log10, Round,
  Trunc, Sign, Expm1, Sinh, Asinh, Cosh, Acosh, Atanh, Log1p,
};
enum class Reduction : uint8_t { Sum, AbsSum, SquareSum, Mean, Max, Min, Prod, L1, L2, LogSum, LogSumExp };
// clang-format on
enum class CastType : uint8_t { Float32 = 1, Float16, Int8, BFloat16 };
enum class Activation : uint8_t { None, Relu, LeakyRelu, Clip, Sigmoid, Mish, HardSwish };
enum class Pooling : uint8_t { Max, Average };
enum class PoolPadding : uint8_t { RoundUp, RoundDown, Same, SameLower };
enum class Padding : uint8_t { Constant, Edge, Reflect };
enum class Sampling : uint8_t { Nearest = 1, Linear, Cubic };      // of Interp
enum class GridSampling : uint8_t { Linear = 1, Nearest, Cubic };  // of GridSample
enum class GridPadding : uint8_t { Zeros = 1, Border, Reflection };

// What Gemm's constant third operand spans.
enum class GemmBias : int8_t { None = -1, Scalar, Rows, Column, Matrix, Row };
// Added to a convolution's `int8_scale_term`, it says that the result stays int8.
constexpr int64_t requantizes = 100;

// A layer's parameters have the names that ncnn's own classes give them.
std::optional<int64_t> keyOf(std::string_view layer, std::string_view name);
// Empty for a key that the layer does not use.
const std::string& nameOfKey(std::string_view layer, int64_t key);

// The numbers that the bytes 0 to 255 stand for in a quantized element.
Tensor tableOf(const Element& bytes);

// "c", "h" and "w" for a Mat of three axes.
std::vector<std::string_view> axisNames(int64_t rank);

// The permutations that Permute has for a rank, by their `order_type`.
std::vector<Ints> permuteOrders(int64_t rank);

// The permutation between our gates and ncnn's, either way. An LSTM's are input, forget, output and cell there, and a
// GRU's reset, update and hidden.
Ints gateOrder(Recurrent::Kind kind);

// The weights of model.param are in model.bin.
std::string weightsFileOf(std::string_view param);

}  // namespace ferry::ncnn
