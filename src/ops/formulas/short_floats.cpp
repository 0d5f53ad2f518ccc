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

// Rounds what is below `overflow` in size, and makes the rest infinite. Neither side is NaN where it is not taken,
// since not every runtime's Select can drop one.
Expr roundedOrInfinite(const Expr& x, double overflow, Expr (*round)(const Expr&)) {
  const Expr isFinite = x.unary(Unary::Abs).binary(Binary::Less, overflow);
  return isFinite.select(round(x.clip({-overflow, overflow})), x * 0x1p127);
}

}  // namespace

// Large numbers are scaled down for the rounding.
Expr roundedToBFloat16(const Expr& x) {
  return roundedOrInfinite(x, 0x1.FFp127, [](const Expr& within) {
    const Expr scale =
        within.unary(Unary::Abs).binary(Binary::Less, 0x1p64).select(within.like(1), within.like(0x1p32));
    return roundedToBits(within / scale, 8) * scale;
  });
}

// Below the normal numbers the steps are even.
Expr roundedToHalf(const Expr& x) {
  return roundedOrInfinite(x, 65520, [](const Expr& within) {
    const Expr tiny = (within * 0x1p24).unary(Unary::Round) * 0x1p-24;
    return within.unary(Unary::Abs).binary(Binary::Less, 0x1p-14).select(tiny, roundedToBits(within, 11));
  });
}

}  // namespace ferry
