#include "ops/formulas/short_floats.h"

#include <cmath>
#include <limits>

namespace ferry {
namespace {

// Veltkamp's splitting, which rounds a float32 to its leading bits. x must be well short of overflowing.
Expr roundedToBits(const Expr& x, int bits) {
  const Expr spread = x * (std::exp2(std::numeric_limits<float>::digits - bits) + 1);
  return spread - (spread - x);
}

}  // namespace

// Large numbers are scaled down for the rounding.
Expr roundedToBFloat16(const Expr& x) {
  const Expr size = x.unary(Unary::Abs);
  const Expr scale = size.binary(Binary::Less, 0x1p64).select(x.like(1), x.like(0x1p32));
  return size.binary(Binary::Less, 0x1.FFp127).select(roundedToBits(x / scale, 8) * scale, x * Clamp::unbounded);
}

// Below the normal numbers the steps are even.
Expr roundedToHalf(const Expr& x) {
  const Expr normal = roundedToBits(x, 11);
  const Expr tiny = (x * 0x1p24).unary(Unary::Round) * 0x1p-24;
  const Expr size = x.unary(Unary::Abs);
  const Expr finite = size.binary(Binary::Less, 0x1p-14).select(tiny, normal);
  return size.binary(Binary::Less, 65520).select(finite, x * Clamp::unbounded);
}

}  // namespace ferry
