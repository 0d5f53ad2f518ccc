// The values that one tensor takes over all samples, and the quantization that loses least of them.
#pragma once

#include "base/parcel.h"
#include "ops/attributes/clamp.h"

namespace ferry {

// What it knows does not depend on the order in which tensors were added, nor on how histograms were merged.
class Histogram {
 public:
  void add(std::span<const float> values);
  void putInto(Parcel& parcel) const;
  void absorb(Parcel& parcel);

  // Whether it held infinities, NaNs or the huge constants that masks are made of, which no scale can serve.
  bool isWild() const;
  // Whether it held zeros alone, which say nothing of its range. So does a mask, if no sample needed it.
  bool isBlank() const { return !isWild() && !bins_.empty() && seen_.lowest == 0 && seen_.highest == 0; }
  bool hasRange() const { return !isWild() && !isBlank(); }
  // Whether it held nothing but zeros and huge negative numbers.
  bool isMask() const { return !hasRange() && !seen_.hasOthers; }

  // All that it held within `useful`, or with `mayClip` the part with the least squared error in eight bits, of
  // rounding and of clipping together.
  Clamp bestRange(Clamp useful, bool mayClip) const;

 private:
  struct Totals {
    void add(const Totals& other);

    double reach = 0;  // a power of two, so that bins merge in pairs as it grows
    int64_t nonZeros = 0;
    float lowest = 0;
    float highest = 0;
    bool hasHuge = false;
    bool hasOthers = false;  // than a mask would hold
  };

  void widenTo(double reach);
  double errorWithin(Clamp range, Clamp useful) const;

  static constexpr int binCount = 4096;
  std::vector<int64_t> bins_;  // over [-reach, reach). Values that no range would clip may be left out.
  Totals seen_;
};

// The element that spans [low, high], which must hold zero.
Element elementFor(DType dtype, double low, double high);
Element symmetricElement(DType dtype, double reach);

// The largest magnitude; infinite if any element is not finite.
float largestMagnitude(std::span<const float> values);

}  // namespace ferry
