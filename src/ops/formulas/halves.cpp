#include "ops/formulas/halves.h"

#include <algorithm>

namespace ferry {
namespace {

using enum DType;

constexpr double halfRadix = 0x1p32;
constexpr double digitRadix = 0x1p16;

Expr isNegative(const Expr& x) { return x.binary(Binary::Less, 0.0); }

Expr signBit(const Expr& x) { return isNegative(x).cast(Int32); }

Expr isBelowUnsigned(const Expr& x, const Expr& y) {
  return withSignFlipped(x).binary(Binary::Less, withSignFlipped(y));
}

// How often 2^32 goes into the number once its low half, read as signed, is taken away.
Expr excessOf(const Halves& x) { return x.highOrSign() + signBit(x.low); }

Halves withExcess(const Expr& low, const Expr& excess) { return {low, excess - signBit(low)}; }

Expr estimatedExcess(const Expr& low, const Expr& estimate) {
  return ((estimate - low.cast(Float32)) * (1 / halfRadix) + 0.5).unary(Unary::Floor);
}

Halves sum(const Halves& x, const Halves& y) {
  const Expr low = x.low + y.low;
  return {low, x.highOrSign() + y.highOrSign() + isBelowUnsigned(low, x.low).cast(Int32)};
}

Halves difference(const Halves& x, const Halves& y) {
  return {x.low - y.low, x.highOrSign() - y.highOrSign() - isBelowUnsigned(x.low, y.low).cast(Int32)};
}

// The high half of the product of two int32, by long multiplication with 16-bit digits.
Expr highProduct(const Expr& x, const Expr& y) {
  const auto upper = [](const Expr& number) { return number.binary(Binary::FloorDiv, digitRadix); };
  const auto lower = [](const Expr& number) { return number.binary(Binary::FloorMod, digitRadix); };
  const Expr x0 = lower(x);
  const Expr x1 = upper(x);
  const Expr y0 = lower(y);
  const Expr y1 = upper(y);
  const Expr first = x1 * y0 + lower(upper(x0 * y0));
  const Expr second = x0 * y1 + lower(first);
  return x1 * y1 + upper(first) + upper(second);
}

Halves product(const Halves& x, const Halves& y) {
  Expr high = highProduct(x.low, y.low);
  if (x.high) high = high + excessOf(x) * y.low;
  if (y.high) high = high + excessOf(y) * x.low;
  return {x.low * y.low, high};
}

// For a constant divisor whose square fits in int32, each half can be reduced on its own.
std::vector<Halves> smallRemainder(const Halves& x, const Value* divisor) {
  constexpr double largestDivisor = 46'340;
  const Constant* constant = divisor->constant();
  const double modulus = constant && constant->count() == 1 ? constant->uniformValue().value_or(0) : 0;
  if (modulus < 1 || modulus > largestDivisor) return {};
  const auto reduced = [&](const Expr& number) { return number.binary(Binary::FloorMod, modulus); };
  const auto weight = static_cast<int64_t>(halfRadix) % static_cast<int64_t>(modulus);
  const Expr total = (reduced(x.highOrSign()) + signBit(x.low)) * weight + reduced(x.low);
  return {{reduced(total).broadcast(divisor->shape())}};
}

Expr isLess(const Halves& x, const Halves& y) {
  const Expr left = x.highOrSign();
  const Expr right = y.highOrSign();
  const Expr isLessInLow = left.binary(Binary::Equal, right).binary(Binary::And, isBelowUnsigned(x.low, y.low));
  return left.binary(Binary::Less, right).binary(Binary::Or, isLessInLow);
}

Expr isEqual(const Halves& x, const Halves& y) {
  return x.low.binary(Binary::Equal, y.low).binary(Binary::And, x.highOrSign().binary(Binary::Equal, y.highOrSign()));
}

// Where the running sum of the low halves wraps, it falls below the term that was just added.
Expr highsWithCarries(const Halves& x, int64_t axis, bool reverse) {
  const Expr running = x.low.apply(CumSum{.axis = axis, .reverse = reverse});
  return x.highOrSign() + isBelowUnsigned(running, x.low).cast(Int32);
}

std::vector<Halves> reduction(const Reduce& op, Halves x, const Shape& shape) {
  if (op.kind == Reduce::Sum) {
    for (const int64_t axis : op.axes)
      x = {x.low.reduce(Reduce::Sum, {axis}), highsWithCarries(x, axis, false).reduce(Reduce::Sum, {axis})};
  } else if (op.kind == Reduce::Min || op.kind == Reduce::Max) {
    const Expr highs = x.highOrSign();
    const Expr high = highs.reduce(op.kind, op.axes);
    const Expr rivals = highs.binary(Binary::Equal, high).select(withSignFlipped(x.low), x.low.like(op.neutral()));
    x = {withSignFlipped(rivals.reduce(op.kind, op.axes)), high};
  } else {
    return {};
  }
  return {{x.low.reshape(shape), x.highOrSign().reshape(shape)}};
}

// For an op in which no bit affects another.
std::vector<Halves> eachHalf(const Node& node, Builder& b, const std::function<Halves(Value*)>& halvesOf) {
  Values lows = node.inputs();
  Values highs = node.inputs();
  for (size_t slot = 0; slot < lows.size(); ++slot) {
    if (!node.op().holdsData(slot)) continue;
    const Halves operand = halvesOf(node.input(slot));
    lows[slot] = operand.low;
    highs[slot] = operand.highOrSign();
  }
  lows = b.addAll(node.op(), lows);
  highs = b.addAll(node.op(), highs);
  std::vector<Halves> results;
  for (size_t i = 0; i < lows.size(); ++i) results.push_back({Expr(b, lows[i]), highs[i]});
  return results;
}

}  // namespace

Expr Halves::highOrSign() const { return high ? Expr(low.builder(), high) : 0 - signBit(low); }

// What is left without the low half has 32 significant bits, which take two float32 to read.
Halves splitInHalves(const Expr& x) {
  const Expr low = x.cast(Int32);
  if (x->constant()) return {low, x.binary(Binary::FloorDiv, halfRadix).cast(Int32)};
  const auto countOf = [](const Expr& rest, double unit) { return (rest.cast(Float32) * (1 / unit)).cast(Int32); };
  const Expr rest = x - low.cast(Int64);
  // In pairs, so that rounding up cannot leave int32.
  const Expr pairs = countOf(rest, 2 * halfRadix);
  return withExcess(low, pairs * 2 + countOf(rest - pairs.cast(Int64) * (2 * halfRadix), halfRadix));
}

Halves halvesFrom(const Expr& low, const Expr& estimate) {
  return withExcess(low, estimatedExcess(low, estimate).cast(Int32));
}

Halves halvesOfFloat(const Expr& low, const Expr& whole) {
  return withExcess(low, ((whole - low.cast(Float32)) * (1 / halfRadix)).cast(Int32));
}

// Each step is exact on a magnitude.
Expr lowHalfOfFloat(const Expr& whole) {
  const Expr size = whole.unary(Unary::Abs);
  const Expr asUnsigned = size - (size * (1 / halfRadix)).unary(Unary::Floor) * halfRadix;
  const Expr low = (asUnsigned - (asUnsigned * (2 / halfRadix)).unary(Unary::Floor) * halfRadix).cast(Int32);
  return isNegative(whole).select(-low, low);
}

Expr joined(const Halves& x) {
  return x.high ? excessOf(x).cast(Int64) * halfRadix + x.low.cast(Int64) : x.low.cast(Int64);
}

Expr asFloat32(const Halves& x) {
  if (!x.high) return x.low.cast(Float32);
  return (x.highOrSign().cast(Float32) + isNegative(x.low).cast(Float32)) * halfRadix + x.low.cast(Float32);
}

Expr saturatedFrom(const Expr& low, const Expr& estimate) {
  const Expr fits = (estimate - low.cast(Float32)).unary(Unary::Abs).binary(Binary::Less, halfRadix / 2);
  return fits.select(low, isNegative(estimate).select(low.like(INT32_MIN), low.like(INT32_MAX)));
}

Expr sharpenedFrom(const Expr& low, const Expr& estimate) {
  return estimatedExcess(low, estimate) * halfRadix + low.cast(Float32);
}

Expr withSignFlipped(const Expr& bits) { return bits + lowestOf(bits->dtype()); }

std::vector<Halves> computeInHalves(Builder& b, const Node& node, const std::function<Halves(Value*)>& halvesOf) {
  const auto operand = [&](size_t slot) { return halvesOf(node.input(slot)); };
  if (node.op().traits().onlyMoves) return eachHalf(node, b, halvesOf);
  if (const auto* reduce = node.as<Reduce>()) return reduction(*reduce, operand(0), node.output()->shape());
  if (const auto* running = node.as<CumSum>()) {
    const Halves x = operand(0);
    return {{x.low.apply(*running), highsWithCarries(x, running->axis, running->reverse).apply(*running)}};
  }
  const auto* binary = node.as<Binary>();
  if (!binary || !binary->activation.isNone()) return {};
  switch (binary->kind) {
    case Binary::Add: return {sum(operand(0), operand(1))};
    case Binary::Sub: return {difference(operand(0), operand(1))};
    case Binary::Mul: return {product(operand(0), operand(1))};
    case Binary::FloorMod: return smallRemainder(operand(0), node.input(1));
    case Binary::Less: return {{isLess(operand(0), operand(1))}};
    case Binary::Equal: return {{isEqual(operand(0), operand(1))}};
    case Binary::BitAnd:
    case Binary::BitOr:
    case Binary::BitXor: return eachHalf(node, b, halvesOf);
    default: return {};
  }
}

}  // namespace ferry
