// Bounds on the elements of a float tensor, just tight enough to show where infinities and NaN can arise.
#pragma once

#include "ir/graph.h"

namespace ferry {

struct FloatRange {
  // The bound of a finite number of which nothing is known. Arithmetic on such numbers is taken not to overflow.
  static constexpr double ordinary = 1e30;

  double low = -ordinary;
  double high = ordinary;
  bool nan = false;

  bool holds(double value) const { return low <= value && value <= high; }
  bool holdsInfinity() const;
  FloatRange joinedWith(const FloatRange& other) const;
};

// Reads every element.
FloatRange rangeOf(const Constant& constant);

// Whether each element of the results mixes many of the operands', so that nothing of an infinity is left to act on.
bool sumsProducts(const Node& node);

// Of every result of a node without subgraphs.
FloatRange rangeOfResults(const Node& node, const std::function<FloatRange(const Value*)>& rangeOfOperand);

}  // namespace ferry
