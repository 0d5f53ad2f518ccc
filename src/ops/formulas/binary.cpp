// Binary ops in simpler ones. Formulas for integers are exact.
#include <numbers>

#include "ops/formulas/expr.h"
#include "ops/formulas/indices.h"

namespace ferry {
namespace {

int64_t bitsOf(const Expr& x) { return 8 * byteSize(x->dtype()); }

Expr isNegative(const Expr& x) { return x.binary(Binary::Less, 0.0); }

std::optional<double> uniformScalar(const Expr& x) {
  return x->constant() && x->constant()->count() == 1 ? x->constant()->uniformValue() : std::nullopt;
}

// The vector of 2 to each power, wrapped to the type of `like`.
Expr powersOfTwo(const Expr& like, Ints exponents) {
  for (int64_t& exponent : exponents) exponent = exponent < 64 ? static_cast<int64_t>(uint64_t{1} << exponent) : 0;
  return {like.builder(), like.builder().constant(Tensor::ofInts(like->dtype(), {std::ssize(exponents)}, exponents))};
}

Expr flooredQuotient(const Expr& x, const Expr& y) {
  const Expr quotient = x / y;
  if (isFloat(x->dtype())) return quotient.unary(Unary::Floor);
  if (isUnsigned(x->dtype())) return quotient;
  return quotient - isNegative((x - quotient * y) * y.unary(Unary::Sign)).cast(x->dtype());
}

Expr truncatedQuotient(const Expr& x, const Expr& y) {
  const Expr floored = x.binary(Binary::FloorDiv, y);
  if (isUnsigned(x->dtype())) return floored;
  const Expr isInexact = (floored * y).binary(Binary::NotEqual, x);
  return floored + isInexact.binary(Binary::And, isNegative(floored)).cast(x->dtype());
}

// A rounded quotient of floats can be off by one, and the remainder then by a whole divisor.
Expr flooredRemainder(const Expr& x, const Expr& y) {
  if (isInteger(x->dtype())) return x - x.binary(Binary::FloorDiv, y) * y;
  const Expr rest = x.binary(Binary::TruncMod, y);
  return isNegative(rest * y.unary(Unary::Sign)).select(rest + y, rest);
}

Expr truncatedRemainder(const Expr& x, const Expr& y) {
  if (isInteger(x->dtype())) return x - x / y * y;
  return x.unary(Unary::Abs).binary(Binary::FloorMod, y.unary(Unary::Abs)) * x.unary(Unary::Sign);
}

Expr repeatedProduct(const Expr& x, int64_t times) {
  if (times == 1) return x;
  const Expr even = repeatedProduct(x * x, times / 2);
  return times % 2 == 1 ? even * x : even;
}

// Squares and multiplies. Only 0, 1 and -1 have powers outside 0 to 63 that fit, and there the parity decides.
Expr integerPower(const Expr& x, const Expr& y) {
  const Expr isBeyond = isNegative(y).binary(Binary::Or, y.binary(Binary::Greater, 63));
  Expr exponent = isBeyond.select(y.binary(Binary::FloorMod, 2) + 2, y).cast(DType::Int32);
  const Expr vanishes = isNegative(y).binary(Binary::And, x.unary(Unary::Abs).binary(Binary::NotEqual, 1));
  Expr result = 1 - vanishes.cast(x->dtype());
  Expr square = x;
  for (int bit = 0; bit < 6; ++bit) {
    const Expr rest = exponent / 2;
    result = result * ((square - 1) * (exponent - rest * 2).cast(x->dtype()) + 1);
    exponent = rest;
    square = square * square;
  }
  return result;
}

// exp(y log |x|). A finite negative number has powers only for whole exponents, whose parity gives the sign.
// Zero is set apart, since a shader compiler turns the formula back into a power that is zero there.
Expr realPower(const Expr& x, const Expr& y) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Expr isPole = x.binary(Binary::Equal, 0.0).binary(Binary::And, isNegative(y));
  const Expr size = isPole.select(x.like(infinity), (y * x.unary(Unary::Abs).unary(Unary::Log)).unary(Unary::Exp));
  const Expr isOdd = (y - (y / 2).unary(Unary::Floor) * 2).binary(Binary::Equal, 1);
  const Expr isWhole = y.binary(Binary::Equal, y.unary(Unary::Floor));
  const Expr isReal = isWhole.binary(Binary::Or, x.binary(Binary::Equal, -infinity));
  const Expr ofNegative =
      isReal.select(isOdd.select(size * -1, size), x.like(std::numeric_limits<double>::quiet_NaN()));
  return y.binary(Binary::Equal, 0.0).select(x.like(1), isNegative(x).select(ofNegative, size));
}

Value* power(const Expr& x, const Expr& y) {
  const double exponent = uniformScalar(y).value_or(0);
  if (exponent >= 1 && exponent <= 64 && exponent == static_cast<int>(exponent))
    return repeatedProduct(x, static_cast<int>(exponent)).broadcast(y->shape());
  return isInteger(x->dtype()) ? integerPower(x, y) : realPower(x, y);
}

Expr angleOf(const Expr& y, const Expr& x) {
  const Expr run = x.unary(Unary::Abs) + y.binary(Binary::Equal, 0.0).cast(x->dtype());
  const Expr acute = (y.unary(Unary::Abs) / run).unary(Unary::Atan);
  const Expr upper = isNegative(x).select(std::numbers::pi - acute, acute);
  return upper * (1 - isNegative(y).cast(x->dtype()) * 2);
}

// Spreads the bits along a new axis and adds up those that differ.
Expr differingBits(const Expr& x, const Expr& y) {
  const bool isSigned = !isUnsigned(x->dtype());
  const Expr weights = powersOfTwo(x, sequence(0, bitsOf(x) - (isSigned ? 1 : 0)));
  const auto bits = [&](const Expr& number) {
    return number.unsqueeze({-1}).binary(Binary::FloorDiv, weights).binary(Binary::FloorMod, 2);
  };
  const Expr low =
      (bits(x).binary(Binary::NotEqual, bits(y)).cast(x->dtype()) * weights).reduce(Reduce::Sum, {-1}, false);
  if (!isSigned) return low;
  return low + isNegative(x).binary(Binary::Xor, isNegative(y)).cast(x->dtype()) * lowestOf(x->dtype());
}

// x + y = (x ^ y) + 2 * (x & y), taken on the halves so that no bit is lost at the top.
Expr commonBits(const Expr& x, const Expr& y) {
  const auto half = [](const Expr& number) { return number.binary(Binary::FloorDiv, 2); };
  const Expr lowest = (x - half(x) * 2) * (y - half(y) * 2);
  return half(x) + half(y) - half(x.binary(Binary::BitXor, y)) + lowest;
}

// 2 to the power exponents[y]. A shift by the whole width or more takes the last entry.
Expr shiftFactor(const Expr& y, const Ints& exponents) {
  const Expr position = y.binary(Binary::Min, static_cast<double>(bitsOf(y))).cast(DType::Int32);
  return powersOfTwo(y, exponents).apply(Gather(), {position});
}

// In two steps, since the largest factors do not fit the type.
Expr shiftedRight(const Expr& x, const Expr& y) {
  Ints first;
  Ints second;
  for (const int64_t shift : sequence(0, bitsOf(x) + 1)) {
    first.push_back(shift / 2);
    second.push_back(shift - (shift / 2));
  }
  return x.binary(Binary::FloorDiv, shiftFactor(y, first)).binary(Binary::FloorDiv, shiftFactor(y, second));
}

Expr onNumbers(Binary::Kind kind, const Expr& x, const Expr& y) {
  return x.cast(DType::Float32).binary(kind, y.cast(DType::Float32));
}

Value* formulaFor(Binary::Kind kind, const Expr& x, const Expr& y) {
  switch (kind) {
    case Binary::Div: return isInteger(x->dtype()) ? static_cast<Value*>(truncatedQuotient(x, y)) : nullptr;
    case Binary::FloorDiv: return flooredQuotient(x, y);
    case Binary::FloorMod: return flooredRemainder(x, y);
    case Binary::TruncMod: return truncatedRemainder(x, y);
    case Binary::Pow: return power(x, y);
    case Binary::Min: return x.binary(Binary::Less, y).select(x, y);
    case Binary::Max: return y.binary(Binary::Less, x).select(x, y);
    case Binary::SquaredDifference: return (x - y).unary(Unary::Square);
    case Binary::PRelu: return x.clip(Clamp::relu()) + x.binary(Binary::Min, 0.0) * y;
    case Binary::Atan2: return angleOf(x, y);
    case Binary::NotEqual: return x.binary(Binary::Equal, y).unary(Unary::Not);
    case Binary::LessEqual: return x.binary(Binary::Less, y).binary(Binary::Or, x.binary(Binary::Equal, y));
    case Binary::Greater: return y.binary(Binary::Less, x);
    case Binary::GreaterEqual: return y.binary(Binary::LessEqual, x);
    case Binary::And: return onNumbers(Binary::Mul, x, y).cast(DType::Bool);
    case Binary::Or: return onNumbers(Binary::Add, x, y).cast(DType::Bool);
    case Binary::Xor: return x.binary(Binary::NotEqual, y);
    case Binary::BitAnd: return commonBits(x, y);
    case Binary::BitOr: return x.binary(Binary::BitXor, y) + commonBits(x, y);
    case Binary::BitXor: return differingBits(x, y);
    case Binary::ShiftLeft: return x * shiftFactor(y, sequence(0, bitsOf(x) + 1));
    case Binary::ShiftRight: return shiftedRight(x, y);
    default: return nullptr;
  }
}

}  // namespace

Value* Binary::decompose(Builder& b, const Values& inputs) const {
  Value* result = formulaFor(kind, Expr(b, inputs[0]), Expr(b, inputs[1]));
  return result ? static_cast<Value*>(Expr(b, result).clip(activation)) : nullptr;
}

}  // namespace ferry
