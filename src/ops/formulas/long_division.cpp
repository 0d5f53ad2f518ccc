#include "ops/formulas/long_division.h"

namespace ferry {
namespace {

using enum DType;

// An estimate in float32 that is shrunk by this share is never too large, so the remainder keeps its sign.
constexpr double margin = 0x1p-20;

Expr signOf(const Expr& x) { return 1 - x.binary(Binary::Less, 0.0).cast(Float32) * 2; }

}  // namespace

// Each step takes away an estimate of what is left of the quotient, until that is 0 or 1 in size.
Expr longQuotient(const Expr& x, const Expr& y, bool floors, double largestQuotient) {
  const Expr divisor = y.cast(Float32);
  const Expr reciprocal = (1 - margin) / divisor;
  Expr quotient = x.like(0);
  Expr rest = x;
  const auto takeAway = [&](const Expr& part) {
    quotient = part + quotient;
    rest = rest - part * y;
  };
  for (double left = largestQuotient; left > 0.5; left *= 2 * margin)
    takeAway((rest.cast(Float32) * reciprocal).cast(Int64));

  const Expr dividendSign = signOf(x.cast(Float32));
  const Expr unit = dividendSign * signOf(divisor);
  const Expr beyond = (rest - unit.cast(Int64) * y).cast(Float32) * dividendSign;
  takeAway((beyond.binary(Binary::GreaterEqual, 0.0).cast(Float32) * unit).cast(Int64));
  if (!floors) return quotient;
  return quotient - (rest.cast(Float32) * divisor).binary(Binary::Less, 0.0).cast(Int64);
}

}  // namespace ferry
