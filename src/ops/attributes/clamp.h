// The range that a result is clipped to. As an op's `activation`, it is the fused Relu, Relu6 and their kin.
#pragma once

#include <limits>

#include "ir/op.h"

namespace ferry {

struct Clamp {
  static constexpr double unbounded = std::numeric_limits<double>::infinity();
  static constexpr Clamp relu() { return {0, unbounded}; }
  static constexpr Clamp relu6() { return {0, 6}; }

  double min = -unbounded;
  double max = unbounded;

  bool isNone() const { return *this == Clamp(); }
  bool operator==(const Clamp&) const = default;

  void fields(Fields& field) {
    field("min", min);
    field("max", max);
  }
};

// Nothing for an op that has no place for an activation.
std::optional<Clamp> activationOf(const Op& op);
Op withActivation(const Op& op, Clamp activation);

}  // namespace ferry
