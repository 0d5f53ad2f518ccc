// The values that one tensor takes over all samples, and the quantization that loses least of them.
#pragma once

#include "ops/attributes/clamp.h"

namespace ferry {

class Histogram {
 public:
  void add(std::span<const float> values);

  // Whether it held infinities, NaNs or the huge constants that masks are made of, which no scale can serve.
  bool isWild() const { return isWild_; }
  // Whether it held zeros alone, which say nothing of its range. So does a mask, if no sample needed it.
  bool isBlank() const { return !isWild_ && !bins_.empty() && lowest_ == 0 && highest_ == 0; }
  bool hasRange() const { return !isWild_ && !isBlank(); }
  // Whether it held nothing but zeros and huge negative numbers.
  bool isMask() const { return !hasRange() && !hasOthers_; }

  // All that it held within `useful`, or with `mayClip` the part with the least squared error in eight bits, of
  // rounding and of clipping together.
  Clamp bestRange(Clamp useful, bool mayClip) const;

 private:
  void widen();
  double errorWithin(Clamp range, Clamp useful) const;

  static constexpr int binCount = 4096;
  std::vector<int64_t> bins_;  // over [-reach_, reach_)
  double reach_ = 0;           // a power of two, so that bins merge in pairs as it grows
  float lowest_ = 0;
  float highest_ = 0;
  bool isWild_ = false;
  bool hasOthers_ = false;  // than a mask would hold
};

// The element that spans [low, high], which must hold zero.
Element elementFor(DType dtype, double low, double high);
Element symmetricElement(DType dtype, double reach);

// The largest magnitude; infinite if any element is not finite.
float largestMagnitude(std::span<const float> values);

}  // namespace ferry
