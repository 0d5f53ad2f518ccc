// Between bits and numbers: masks and shifts as arithmetic, and floats as the integers that have their bits.
#include <bit>
#include <cmath>

#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "rewrite/lowering.h"
#include "rewrite/ranges/narrowing.h"

namespace ferry {
namespace {

using enum DType;

std::optional<int64_t> integerIn(const Value* value) {
  const Constant* constant = value->constant();
  return constant && constant->count() == 1 ? std::optional(constant->ints()[0]) : std::nullopt;
}

// x & (2^k - 1) is x mod 2^k.
Value* masked(const Expr& x, int64_t mask, int64_t mostBits) {
  if (mask == -1) return x;
  const auto modulus = static_cast<uint64_t>(mask) + 1;
  if (!std::has_single_bit(modulus) || std::countr_zero(modulus) > mostBits) return nullptr;
  return x.binary(Binary::FloorMod, static_cast<double>(modulus));
}

Values bitsAsArithmetic(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const DType dtype = node.output()->dtype();
  if ((dtype != Int32 && dtype != Int64) || !node.as<Binary>()->activation.isNone()) return {};
  const int64_t mostBits = (8 * byteSize(dtype)) - 2;
  const Binary::Kind kind = node.as<Binary>()->kind;
  const size_t slot = kind == Binary::BitAnd && node.input(0)->constant() ? 0 : 1;
  const std::optional<int64_t> number = integerIn(node.input(slot));
  if (!number) return {};
  const Expr x(b, node.input(1 - slot));
  Value* result = kind == Binary::BitAnd ? masked(x, *number, mostBits) : nullptr;
  if (kind == Binary::ShiftRight && *number >= 0 && *number <= mostBits)
    result = x.binary(Binary::FloorDiv, std::exp2(*number));
  return result ? Values{Expr(b, result).broadcast(node.output()->shape())} : Values();
}

// The top nine bits, and whether any other is set, choose the leading digit and the scale from tables.
Values floatFromBits(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (node.input()->element() != Int32 || node.output()->element() != Float32) return {};
  constexpr double fractionRadix = 0x1p23;
  constexpr int exponents = 256;
  constexpr int bias = 127;
  std::vector<double> leads;
  std::vector<double> scales;
  for (int top = 0; top < 2 * exponents; ++top) {
    const int exponent = top % exponents;
    const double scale = std::ldexp(top < exponents ? 1 : -1, std::max(exponent, 1) - bias);
    const bool isFinite = exponent < exponents - 1;
    leads.insert(leads.end(), 2, exponent > 0 ? 1 : 0);
    scales.insert(scales.end(), {isFinite ? scale : scale * Clamp::unbounded, isFinite ? scale : std::nan("")});
  }
  const Expr bits(b, node.input());
  const Expr fraction = bits.binary(Binary::FloorMod, fractionRadix);
  const Expr top = bits.binary(Binary::FloorDiv, fractionRadix).binary(Binary::FloorMod, 2 * exponents);
  const Expr row = top * 2 + fraction.binary(Binary::Min, 1);
  const auto lookUp = [&](const std::vector<double>& table) {
    return Expr(b, b.constant(Tensor::ofReals(Float32, {std::ssize(table)}, table))).apply(Gather(), {row});
  };
  return {(fraction.cast(Float32) * (1 / fractionRadix) + lookUp(leads)) * lookUp(scales)};
}

Values moveDoublesAsBits(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (!node.op().traits().onlyMoves || node.output()->element() != Float64) return {};
  Values results = b.addAll(node.op(), withData(node, [&](Value* x) { return b.add(Reinterpret{Int64}, {x}); }));
  for (Value*& result : results) result = b.add(Reinterpret{Float64}, {result});
  return results;
}

// As a sign and a magnitude, the bits are in the order of the numbers, with the NaNs beyond the infinities.
Values compareDoublesAsBits(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Binary& op = *node.as<Binary>();
  if (!op.isComparison() || op.kind == Binary::NotEqual || node.input()->element() != Float64) return {};
  const Expr infinity = Expr(b, b.scalar(Clamp::unbounded, Float64)).apply(Reinterpret{Int64});
  const auto keyOf = [&](Value* value) {
    const Expr bits = Expr(b, value).apply(Reinterpret{Int64});
    return bits.binary(Binary::Less, 0.0).select(lowestOf(Int64) - bits, bits);
  };
  const auto isNumber = [&](const Expr& key) { return key.unary(Unary::Abs).binary(Binary::LessEqual, infinity); };
  const Expr x = keyOf(node.input(0));
  const Expr y = keyOf(node.input(1));
  return {x.apply(op, {y}).binary(Binary::And, isNumber(x)).binary(Binary::And, isNumber(y))};
}

}  // namespace

std::vector<Lowering> bitsLowerings() {
  return {{"bits-as-arithmetic", &kindOf<Binary>, Limit::Any, bitsAsArithmetic},
          {"float-from-bits", &kindOf<Reinterpret>, Limit::Any, floatFromBits},
          {"move-doubles-as-bits", nullptr, Limit::ElementType, moveDoublesAsBits},
          {"compare-doubles-as-bits", &kindOf<Binary>, Limit::Any, compareDoublesAsBits}};
}

}  // namespace ferry
