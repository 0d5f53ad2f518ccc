// Four floats in one vector register, for the loops that the compiler does not vectorise well by itself.
#pragma once

#include <cstddef>

#include "ops/attributes/clamp.h"

namespace ferry {

using Lanes [[gnu::vector_size(16), gnu::aligned(4)]] = float;
constexpr ptrdiff_t laneCount = 4;

inline Lanes& lanesAt(float* first) { return *reinterpret_cast<Lanes*>(first); }
inline Lanes lanesAt(const float* first) { return *reinterpret_cast<const Lanes*>(first); }

// Folds `count` floats, starting from `first`, in four chains. `fold` takes two floats, or two Lanes.
template <class Fold>
float foldInLanes(const float* values, ptrdiff_t count, float first, Fold fold) {
  ptrdiff_t done = 0;
  if (count >= laneCount) {
    Lanes totals = lanesAt(values);
    for (done = laneCount; done + laneCount <= count; done += laneCount) totals = fold(totals, lanesAt(values + done));
    for (ptrdiff_t lane = 0; lane < laneCount; ++lane) first = fold(first, totals[lane]);
  }
  for (; done < count; ++done) first = fold(first, values[done]);
  return first;
}

// A Clamp in float32. A NaN passes through it.
struct FloatClamp {
  FloatClamp(Clamp range = {}) : low(static_cast<float>(range.min)), high(static_cast<float>(range.max)) {}

  template <class Real>
  Real operator()(Real x) const {
    const Real raised = x < low ? low : x;
    return high < raised ? high : raised;
  }

  float low;
  float high;
};

}  // namespace ferry
