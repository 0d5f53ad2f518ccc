#include "formats/ncnn/write/arithmetic.h"

#include <cmath>

namespace ferry::ncnn {
namespace {

// A parameter cannot be infinite.
std::optional<double> finiteScalar(const Term* term) {
  if (!term->constant() || term->constant()->count() != 1) return std::nullopt;
  const double number = term->constant()->reals()[0];
  return std::isfinite(number) ? std::optional(number) : std::nullopt;
}

BinaryOp reversed(BinaryOp op) {
  if (op == BinaryOp::Sub) return BinaryOp::ReverseSub;
  if (op == BinaryOp::Atan2) return BinaryOp::ReverseAtan2;
  return op == BinaryOp::Div ? BinaryOp::ReverseDiv : op;
}

Term* constantLike(Speller& out, const Term* x, double number) {
  return out.constant(floats({number}).reshaped(Ints(matOf(x).item().size(), 1)));
}

struct Halves {
  Term* high;
  Term* low;
};

// Veltkamp's splitting: each half has 12 bits, so that products of halves are exact.
Halves halvesOf(Speller& out, Term* x) {
  Term* spread = apply(out, BinaryOp::Mul, x, 0x1p12 + 1);
  Term* high = apply(out, BinaryOp::Sub, spread, apply(out, BinaryOp::Sub, spread, x));
  return {high, apply(out, BinaryOp::Sub, x, high)};
}

// The remainder of the rough quotient is worked out exactly, and corrects it.
Term* corrected(Speller& out, Term* rough, Term* x, Term* y) {
  const Halves quotient = halvesOf(out, rough);
  const Halves parts = halvesOf(out, y);
  Term* remainder = x;
  for (Term* factor : {quotient.high, quotient.low})
    for (Term* other : {parts.high, parts.low})
      remainder = apply(out, BinaryOp::Sub, remainder, apply(out, BinaryOp::Mul, factor, other));
  return apply(out, BinaryOp::Add, rough, apply(out, BinaryOp::Div, remainder, y));
}

}  // namespace

Term* apply(Speller& out, UnaryOp op, Term* x) { return layer(out, "UnaryOp", x, {{"op_type", op}}); }

Term* apply(Speller& out, BinaryOp op, Term* x, Term* y) {
  if (const std::optional<double> number = finiteScalar(y)) return apply(out, op, x, *number);
  if (const std::optional<double> number = finiteScalar(x)) return apply(out, reversed(op), y, *number);
  const Mat first = matOf(x);
  const Mat second = matOf(y);
  const Shape item = broadcastShapes(first.item(), second.item());
  return layer(out, (first.hasBatch ? first : second).withItem(item), "BinaryOp", {x, y}, {{"op_type", op}});
}

Term* apply(Speller& out, BinaryOp op, Term* x, double number) {
  if (!std::isfinite(static_cast<float>(number))) return apply(out, op, x, constantLike(out, x, number));
  return layer(out, "BinaryOp", x, {{"op_type", op}, {"with_scalar", true}, {"b", number}});
}

Term* power(Speller& out, Term* x, double exponent) { return layer(out, "Power", x, {{"power", exponent}}); }

Term* exactQuotient(Speller& out, Term* x, Term* y) {
  const std::optional<double> divisor = finiteScalar(y);
  int exponent = 0;
  if (divisor && std::abs(std::frexp(*divisor, &exponent)) == 0.5) return apply(out, BinaryOp::Mul, x, 1 / *divisor);

  Term* rough = apply(out, BinaryOp::Div, x, y);
  if (!rough->maker->meets.any()) return corrected(out, rough, x, y);

  // Near a pole the correction would be NaN. There it is made for 0 / 1, and the rough quotient is added.
  constexpr double limit = 0x1p50;
  const auto exceeds = [&](Term* side, double bound) { return isAbove(out, apply(out, UnaryOp::Abs, side), bound); };
  Term* isExtreme = apply(out, BinaryOp::Max, apply(out, BinaryOp::Max, exceeds(x, limit), exceeds(y, limit)),
                          negated(out, exceeds(y, 1 / limit)));
  Term* isOrdinary = negated(out, isExtreme);
  const auto tamed = [&](Term* side) {
    return apply(out, BinaryOp::Mul, clipped(out, side, {-limit, limit}), isOrdinary);
  };
  Term* dividend = tamed(x);
  Term* tameDivisor = apply(out, BinaryOp::Add, tamed(y), isExtreme);
  Term* ordinary = corrected(out, apply(out, BinaryOp::Div, dividend, tameDivisor), dividend, tameDivisor);
  return apply(out, BinaryOp::Add, ordinary, apply(out, BinaryOp::Div, apply(out, BinaryOp::Sub, x, dividend), y));
}

Term* clipped(Speller& out, Term* x, Clamp range) {
  const auto isBound = [](double bound) { return std::isfinite(static_cast<float>(bound)); };
  if (range == Clamp::relu()) return layer(out, "ReLU", x);
  if (isBound(range.min) && isBound(range.max) && range.min <= range.max)
    return layer(out, "Clip", x, {{"min", range.min}, {"max", range.max}});
  if (range.min != -Clamp::unbounded) x = apply(out, BinaryOp::Max, x, range.min);
  return range.max == Clamp::unbounded ? x : apply(out, BinaryOp::Min, x, range.max);
}

Term* isAbove(Speller& out, Term* x, double bound) { return layer(out, "Threshold", x, {{"threshold", bound}}); }

Term* isNumber(Speller& out, Term* x) { return isAbove(out, apply(out, UnaryOp::Abs, x), -1); }

Term* negated(Speller& out, Term* condition) { return apply(out, BinaryOp::ReverseSub, condition, 1); }

// No layer makes a tensor of a given size, but Interp stretches one.
Term* ones(Speller& out, const Dim& count) {
  const Tensor one = Tensor::ofReals(DType::Float32, {}, {1});
  if (count.isStatic()) return out.constant(Constant::splat(one, {1, count.value()}));
  return layer(out, Mat{{1, count}}, "Interp",
               {out.constant(one.reshaped({1, 1})), sizeList(out, "size_expr", {count})},
               {{"resize_type", Sampling::Nearest}});
}

Term* sizeAsNumber(Speller& out, const Dim& size) {
  if (size.isStatic()) return out.constant(floats({static_cast<double>(size.value())}));
  return layer(out, Mat{{1}}, "Reduction", {ones(out, size)}, {{"operation", Reduction::Sum}});
}

}  // namespace ferry::ncnn
