#include "formats/mnn/functions.h"

#include <array>

namespace ferry::mnn {
namespace {

using fb::BinaryFunction;
using fb::UnaryFunction;

// Left out: ROUND takes halves away from zero, LOG1P and EXPM1 lose small numbers, and GELU is off by 2e-4.
constexpr auto unaryFunctions = std::to_array<std::pair<Unary::Kind, UnaryFunction>>({
    {Unary::Abs, UnaryFunction::ABS},
    {Unary::Neg, UnaryFunction::NEG},
    {Unary::Sign, UnaryFunction::SIGN},
    {Unary::Floor, UnaryFunction::FLOOR},
    {Unary::Ceil, UnaryFunction::CEIL},
    {Unary::Sqrt, UnaryFunction::SQRT},
    {Unary::Rsqrt, UnaryFunction::RSQRT},
    {Unary::Reciprocal, UnaryFunction::RECIPROCAL},
    {Unary::Square, UnaryFunction::SQUARE},
    {Unary::Exp, UnaryFunction::EXP},
    {Unary::Log, UnaryFunction::LOG},
    {Unary::Sin, UnaryFunction::SIN},
    {Unary::Cos, UnaryFunction::COS},
    {Unary::Tan, UnaryFunction::TAN},
    {Unary::Asin, UnaryFunction::ASIN},
    {Unary::Acos, UnaryFunction::ACOS},
    {Unary::Atan, UnaryFunction::ATAN},
    {Unary::Sinh, UnaryFunction::SINH},
    {Unary::Cosh, UnaryFunction::COSH},
    {Unary::Tanh, UnaryFunction::TANH},
    {Unary::Asinh, UnaryFunction::ASINH},
    {Unary::Acosh, UnaryFunction::ACOSH},
    {Unary::Atanh, UnaryFunction::ATANH},
    {Unary::Erf, UnaryFunction::ERF},
    {Unary::Sigmoid, UnaryFunction::SIGMOID},
    {Unary::Swish, UnaryFunction::SILU},
    {Unary::HardSwish, UnaryFunction::HARDSWISH},
    {Unary::Softplus, UnaryFunction::BNLL},
    {Unary::Gelu, UnaryFunction::GELU_STANDARD},
});

struct BinaryRow {
  enum Domain : uint8_t { All, Floats, Integers };
  Binary::Kind kind;
  BinaryFunction function;
  Domain domain = All;

  bool holds(bool onFloats) const { return domain != (onFloats ? Integers : Floats); }
};

// A function's first row is its meaning. Left out: integer powers pass through a float, and the shifts are C's, which
// are undefined beyond the width.
constexpr auto binaryFunctions = std::to_array<BinaryRow>({
    {Binary::Add, BinaryFunction::ADD},
    {Binary::Sub, BinaryFunction::SUB},
    {Binary::Mul, BinaryFunction::MUL},
    {Binary::Div, BinaryFunction::REALDIV},
    {Binary::FloorDiv, BinaryFunction::FLOORDIV, BinaryRow::Integers},
    {Binary::FloorMod, BinaryFunction::MOD, BinaryRow::Integers},
    {Binary::TruncMod, BinaryFunction::MOD, BinaryRow::Floats},
    {Binary::Pow, BinaryFunction::POW, BinaryRow::Floats},
    {Binary::Min, BinaryFunction::MINIMUM},
    {Binary::Max, BinaryFunction::MAXIMUM},
    {Binary::SquaredDifference, BinaryFunction::SquaredDifference},
    {Binary::Atan2, BinaryFunction::ATAN2},
    {Binary::Equal, BinaryFunction::EQUAL},
    {Binary::NotEqual, BinaryFunction::NOTEQUAL},
    {Binary::Less, BinaryFunction::LESS},
    {Binary::LessEqual, BinaryFunction::LESS_EQUAL},
    {Binary::Greater, BinaryFunction::GREATER},
    {Binary::GreaterEqual, BinaryFunction::GREATER_EQUAL},
    {Binary::And, BinaryFunction::MUL},
    {Binary::Or, BinaryFunction::LOGICALOR},
    {Binary::Xor, BinaryFunction::NOTEQUAL},
    {Binary::BitAnd, BinaryFunction::BITWISE_AND},
    {Binary::BitOr, BinaryFunction::BITWISE_OR},
    {Binary::BitXor, BinaryFunction::BITWISE_XOR},
});

}  // namespace

std::optional<UnaryFunction> functionOf(Unary::Kind kind) {
  for (const auto& [meaning, function] : unaryFunctions)
    if (meaning == kind) return function;
  return std::nullopt;
}

std::optional<Unary::Kind> meaningOf(UnaryFunction function) {
  for (const auto& [meaning, each] : unaryFunctions)
    if (each == function) return meaning;
  return std::nullopt;
}

std::optional<BinaryFunction> functionOf(Binary::Kind kind, bool onFloats) {
  for (const BinaryRow& row : binaryFunctions)
    if (row.kind == kind && row.holds(onFloats)) return row.function;
  return std::nullopt;
}

std::optional<Binary::Kind> meaningOf(BinaryFunction function, bool onFloats) {
  for (const BinaryRow& row : binaryFunctions)
    if (row.function == function && row.holds(onFloats)) return row.kind;
  return std::nullopt;
}

}  // namespace ferry::mnn
