// The operators that differ only in which member of an op family they are. Both directions read these tables.
#pragma once

#include <algorithm>
#include <array>

#include "formats/tflite/dialect.h"
#include "ops/binary.h"
#include "ops/reduction.h"
#include "ops/unary.h"

namespace ferry::tflite {

template <class Meaning>
struct Coded {
  Code code;
  Meaning meaning;
};

// For a code that the table has.
template <class Table>
auto meaningOf(const Table& table, Code code) {
  return std::ranges::find(table, code, &Table::value_type::code)->meaning;
}

inline constexpr auto unaryCodes = std::to_array<Coded<Unary::Kind>>({
    {Code::ABS, Unary::Abs},
    {Code::NEG, Unary::Neg},
    {Code::SIGN, Unary::Sign},
    {Code::FLOOR, Unary::Floor},
    {Code::CEIL, Unary::Ceil},
    {Code::ROUND, Unary::Round},
    {Code::SQRT, Unary::Sqrt},
    {Code::RSQRT, Unary::Rsqrt},
    {Code::SQUARE, Unary::Square},
    {Code::EXP, Unary::Exp},
    {Code::LOG, Unary::Log},
    {Code::SIN, Unary::Sin},
    {Code::COS, Unary::Cos},
    {Code::TANH, Unary::Tanh},
    {Code::LOGISTIC, Unary::Sigmoid},
    {Code::HARD_SWISH, Unary::HardSwish},
    {Code::ELU, Unary::Elu},
    {Code::LOGICAL_NOT, Unary::Not},
});

inline constexpr auto clipCodes = std::to_array<Coded<Clamp>>({
    {Code::RELU, Clamp::relu()},
    {Code::RELU6, Clamp::relu6()},
    {Code::RELU_N1_TO_1, {-1, 1}},
    {Code::RELU_0_TO_1, {0, 1}},
});

inline constexpr auto binaryCodes = std::to_array<Coded<Binary::Kind>>({
    {Code::ADD, Binary::Add},
    {Code::SUB, Binary::Sub},
    {Code::MUL, Binary::Mul},
    {Code::DIV, Binary::Div},
    {Code::FLOOR_DIV, Binary::FloorDiv},
    {Code::FLOOR_MOD, Binary::FloorMod},
    {Code::POW, Binary::Pow},
    {Code::MINIMUM, Binary::Min},
    {Code::MAXIMUM, Binary::Max},
    {Code::SQUARED_DIFFERENCE, Binary::SquaredDifference},
    {Code::PRELU, Binary::PRelu},
    {Code::ATAN2, Binary::Atan2},
    {Code::EQUAL, Binary::Equal},
    {Code::NOT_EQUAL, Binary::NotEqual},
    {Code::LESS, Binary::Less},
    {Code::LESS_EQUAL, Binary::LessEqual},
    {Code::GREATER, Binary::Greater},
    {Code::GREATER_EQUAL, Binary::GreaterEqual},
    {Code::LOGICAL_AND, Binary::And},
    {Code::LOGICAL_OR, Binary::Or},
    {Code::BITWISE_XOR, Binary::BitXor},
    {Code::RIGHT_SHIFT, Binary::ShiftRight},
});

inline constexpr auto reduceCodes = std::to_array<Coded<Reduce::Kind>>({
    {Code::SUM, Reduce::Sum},
    {Code::MEAN, Reduce::Mean},
    {Code::REDUCE_PROD, Reduce::Prod},
    {Code::REDUCE_MIN, Reduce::Min},
    {Code::REDUCE_MAX, Reduce::Max},
    {Code::REDUCE_ALL, Reduce::All},
    {Code::REDUCE_ANY, Reduce::Any},
});

}  // namespace ferry::tflite
