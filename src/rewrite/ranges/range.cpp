#include "rewrite/ranges/range.h"

#include <algorithm>
#include <cmath>

namespace ferry {
namespace {

constexpr double unbounded = Range::unbounded;
constexpr double firstInexactInteger = 0x1p53;

double nudged(double bound, double direction) {
  if (std::isnan(bound)) return direction;
  return std::abs(bound) < firstInexactInteger ? bound : std::nextafter(bound, direction);
}

Range outwards(double low, double high, double largestFinite) {
  return {nudged(low, -unbounded), nudged(high, unbounded), nudged(largestFinite, unbounded)};
}

// An infinite bound is only approached, so zero wins over it.
double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

}  // namespace

Range Range::of(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  return isInteger(dtype) ? Range{lowestOf(dtype), highestOf(dtype)} : Range();
}

double Range::magnitude() const { return std::max(-low, high); }

double Range::finiteMagnitude() const { return std::min(magnitude(), largestFinite); }

// As a double, the top of a 64-bit type is one past its largest number.
bool Range::fits(DType dtype) const {
  return isWithin(of(dtype)) && (!isInteger(dtype) || byteSize(dtype) < 8 || high < highestOf(dtype));
}

Range hull(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), std::max(a.finiteMagnitude(), b.finiteMagnitude())};
}

Range clamped(const Range& a, const Range& b) {
  return {std::clamp(a.low, b.low, b.high), std::clamp(a.high, b.low, b.high)};
}

Range min(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::min(a.high, b.high), hull(a, b).largestFinite};
}

Range max(const Range& a, const Range& b) { return -min(-a, -b); }

Range abs(const Range& a) { return {std::max({a.low, -a.high, 0.0}), a.magnitude(), a.largestFinite}; }

Range roundedOutwards(const Range& a) { return {std::floor(a.low), std::ceil(a.high), std::ceil(a.largestFinite)}; }

Range operator-(const Range& a) { return {-a.high, -a.low, a.largestFinite}; }

Range operator+(const Range& a, const Range& b) {
  return outwards(a.low + b.low, a.high + b.high, a.finiteMagnitude() + b.finiteMagnitude());
}

Range operator-(const Range& a, const Range& b) { return a + -b; }

Range operator*(const Range& a, const Range& b) {
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return outwards(low, high, times(a.finiteMagnitude(), b.finiteMagnitude()));
}

Range operator/(const Range& a, const Range& b) {
  if (b.holds(0)) return {};
  constexpr double slack = 0x1p-50;  // for the rounding of the reciprocals and their products
  return a * Range{1 / b.high, 1 / b.low} * Range{1 - slack, 1 + slack};
}

}  // namespace ferry
