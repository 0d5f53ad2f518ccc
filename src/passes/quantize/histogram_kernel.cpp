#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "passes/quantize/histogram.h"

namespace ferry {

float largestMagnitude(std::span<const float> values) {
  // Magnitudes order as their bits do, with infinity and NaN last, and integer maxima vectorise.
  uint32_t largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<uint32_t>(value) & 0x7FFF'FFFFU);
  const auto magnitude = std::bit_cast<float>(largest);
  return std::isnan(magnitude) ? std::numeric_limits<float>::infinity() : magnitude;
}

void Histogram::add(std::span<const float> values) {
  constexpr float maskMagnitude = 1e9F;
  constexpr float smallestMask = -1e4F;  // BERT's
  const float magnitude = largestMagnitude(values);
  isWild_ |= magnitude >= maskMagnitude;
  hasOthers_ =
      hasOthers_ || !std::ranges::all_of(values, [](float value) { return value == 0 || value <= smallestMask; });
  if (isWild_ || values.empty()) return;
  if (bins_.empty()) {
    bins_.resize(binCount);
    reach_ = 0x1p-40;
  }
  while (magnitude >= reach_) widen();
  const auto perUnit = static_cast<float>(binCount / (2 * reach_));
  for (const float value : values) {
    ++bins_[std::min(static_cast<int>((value * perUnit) + (binCount / 2.F)), binCount - 1)];
    lowest_ = std::min(lowest_, value);
    highest_ = std::max(highest_, value);
  }
  isWild_ = lowest_ <= smallestMask && highest_ < -smallestMask / 10;
}

void Histogram::widen() {
  std::vector<int64_t> merged(binCount);
  for (int bin = 0; bin < binCount; ++bin) merged[(binCount / 4) + (bin / 2)] += bins_[bin];
  bins_ = std::move(merged);
  reach_ *= 2;
}

double Histogram::errorWithin(Clamp range, Clamp useful) const {
  const double step = (range.max - range.min) / 255;
  const double width = 2 * reach_ / binCount;
  double error = 0;
  for (int bin = 0; bin < binCount; ++bin) {
    if (bin == binCount / 2) continue;  // mostly exact zeros, which every range holds without error
    const double value = std::clamp(((bin + 0.5) * width) - reach_, useful.min, useful.max);
    const double clipped = std::max({range.min - value, value - range.max, 0.0});
    error += static_cast<double>(bins_[bin]) * ((clipped * clipped) + (step * step / 12));
  }
  return error;
}

Clamp Histogram::bestRange(Clamp useful, bool mayClip) const {
  constexpr int tries = 32;
  Clamp range{std::max<double>(lowest_, useful.min), std::min<double>(highest_, useful.max)};
  if (!mayClip || bins_.empty()) return range;
  double least = errorWithin(range, useful);
  // Each end shrinks in turn, to a quarter at most, since real inputs will reach further than the samples. An end at
  // which the users saturate is kept: otherwise a Relu6 could never give 6.
  for (double* end : {&range.max, &range.min}) {
    const double extreme = *end;
    if (extreme == 0 || extreme == useful.min || extreme == useful.max) continue;
    double best = extreme;
    for (int attempt = 1; attempt <= tries; ++attempt) {
      *end = extreme * (1 - (0.75 * attempt / tries));
      const double error = errorWithin(range, useful);
      if (error >= least) continue;
      least = error;
      best = *end;
    }
    *end = best;
  }
  return range;
}

Element symmetricElement(DType dtype, double reach) {
  return {dtype, {{static_cast<float>((reach < 1e-20 ? 1 : reach) / highestOf(dtype))}}};
}

Element elementFor(DType dtype, double low, double high) {
  if (high - low < 1e-20) high = 1;
  if (dtype == DType::Int16) return symmetricElement(dtype, std::max(-low, high));
  const double scale = static_cast<float>((high - low) / (highestOf(dtype) - lowestOf(dtype)));
  return {dtype, {{scale}, {std::llround(lowestOf(dtype) - (low / scale))}}};
}

}  // namespace ferry
