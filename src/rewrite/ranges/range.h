// Interval arithmetic. Bounds that a double cannot hold exactly are rounded outwards.
#pragma once

#include <limits>

#include "ir/type.h"

namespace ferry {

struct Range {
  static constexpr double unbounded = std::numeric_limits<double>::infinity();
  static Range of(DType dtype);
  static Range around(double magnitude) { return {-magnitude, magnitude}; }

  double low = -unbounded;
  double high = unbounded;
  // A closer bound on the finite elements: a logarithm may be minus infinity, but is otherwise small.
  double largestFinite = unbounded;

  double magnitude() const;
  double finiteMagnitude() const;
  bool holds(double number) const { return low <= number && number <= high; }
  bool isWithin(const Range& outer) const { return outer.low <= low && high <= outer.high; }
  bool fits(DType dtype) const;
};

Range hull(const Range& a, const Range& b);
// `a`, with each end moved into `b`.
Range clamped(const Range& a, const Range& b);
Range min(const Range& a, const Range& b);
Range max(const Range& a, const Range& b);
Range abs(const Range& a);
// To the whole numbers below and above.
Range roundedOutwards(const Range& a);

Range operator-(const Range& a);
Range operator+(const Range& a, const Range& b);
Range operator-(const Range& a, const Range& b);
Range operator*(const Range& a, const Range& b);
Range operator/(const Range& a, const Range& b);

}  // namespace ferry
