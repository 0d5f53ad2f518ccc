#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ops/kernels/lanes.h"
#include "passes/quantize/histogram.h"

namespace ferry {
namespace {

constexpr float smallestMask = -1e4F;  // BERT's
// Clipping leaves this much of each end at least, since real inputs will reach further than the samples.
constexpr float leastKept = 0.25F;

struct Extremes {
  float lowest;
  float highest;
  int64_t nonZeros;
};

// A NaN shows at the end of its sign. Read as integers, the bits of positive floats order as they do, and so do those
// of negative ones if they are taken as unsigned.
[[gnu::noinline]] Extremes extremesOf(std::span<const float> values) {
  int32_t highest = 0;
  uint32_t lowest = std::bit_cast<uint32_t>(-0.0F);
  uint32_t nonZeros = 0;
  for (const float value : values) {
    highest = std::max(highest, std::bit_cast<int32_t>(value));
    lowest = std::max(lowest, std::bit_cast<uint32_t>(value));
    nonZeros += value != 0 ? 1 : 0;
  }
  return {std::bit_cast<float>(lowest), std::bit_cast<float>(highest), nonZeros};
}

constexpr ptrdiff_t batchRows = 16;
constexpr ptrdiff_t batch = batchRows * laneCount;

// Which values of a batch lie outside the range. Bit 16 * lane + row stands for the value at 4 * row + lane.
[[gnu::always_inline]] inline uint64_t bitsOutside(const float* values, float low, float high) {
  using IntLanes [[gnu::vector_size(16)]] = int32_t;
  IntLanes bits{};
  for (ptrdiff_t row = batchRows - 1; row >= 0; --row) {
    const Lanes lanes = lanesAt(values + (row * laneCount));
    bits = bits + bits - ((lanes < low) | (lanes > high));
  }
  uint64_t all = 0;
  for (ptrdiff_t lane = 0; lane < laneCount; ++lane) all |= static_cast<uint64_t>(bits[lane]) << (batchRows * lane);
  return all;
}

// Counts the values that lie outside `inner` but not outside `outer`. They are few, so the others are passed over in
// batches: a branch for each would often be mispredicted. Each batch stands for `weight` of them. `middle` is the bin
// that starts at zero.
[[gnu::noinline]] void countBetween(std::span<const float> values, FloatClamp inner, FloatClamp outer, ptrdiff_t weight,
                                    float binsPerUnit, int64_t* middle) {
  const auto count = [&](float value, ptrdiff_t times) {
    // Truncating, less one below zero, gives the same bin at once as merging finer ones does.
    const int32_t bin = static_cast<int32_t>(value * binsPerUnit) + (std::bit_cast<int32_t>(value) >> 31);
    middle[bin] += outer(value) == value ? times : 0;
  };
  const float* next = values.data();
  const float* end = next + values.size();
  for (; end - next >= weight * batch; next += weight * batch)
    for (uint64_t tails = bitsOutside(next, inner.low, inner.high); tails != 0; tails &= tails - 1) {
      const int bit = std::countr_zero(tails);
      count(next[(bit % batchRows * laneCount) + (bit / batchRows)], weight);
    }
  for (; next != end; ++next)
    if (inner(*next) != *next) count(*next, 1);
}

// Counts the values that a range may clip. In a large tensor, those below half of its largest magnitude are many, and
// no single one matters much, so a sample of them is enough.
void countTails(std::span<const float> values, const Extremes& extremes, float binsPerUnit, int64_t* middle) {
  constexpr size_t fewestToSample = 1 << 15;
  constexpr ptrdiff_t sampleStep = 13;  // few layers have a multiple of it as their number of channels
  const FloatClamp kept({extremes.lowest * leastKept, extremes.highest * leastKept});
  if (values.size() < fewestToSample) return countBetween(values, kept, {}, 1, binsPerUnit, middle);
  const float half = std::max(-extremes.lowest, extremes.highest) / 2;
  const FloatClamp common({-half, half});
  countBetween(values, kept, common, sampleStep, binsPerUnit, middle);
  countBetween(values, common, {}, 1, binsPerUnit, middle);
}

}  // namespace

float largestMagnitude(std::span<const float> values) {
  // Magnitudes order as their bits do, with infinity and NaN last, and integer maxima vectorise.
  uint32_t largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<uint32_t>(value) & 0x7FFF'FFFFU);
  const auto magnitude = std::bit_cast<float>(largest);
  return std::isnan(magnitude) ? std::numeric_limits<float>::infinity() : magnitude;
}

void Histogram::Totals::add(const Totals& other) {
  nonZeros += other.nonZeros;
  lowest = std::min(lowest, other.lowest);
  highest = std::max(highest, other.highest);
  hasHuge |= other.hasHuge;
  hasOthers |= other.hasOthers;
}

bool Histogram::isWild() const {
  return seen_.hasHuge || (seen_.lowest <= smallestMask && seen_.highest < -smallestMask / 10);
}

void Histogram::add(std::span<const float> values) {
  constexpr float maskMagnitude = 1e9F;
  constexpr float smallestReach = 0x1p-40F;
  const auto suitsMask = [](float value) { return value == 0 || value <= smallestMask; };
  seen_.hasOthers = seen_.hasOthers || !std::ranges::all_of(values, suitsMask);
  const Extremes extremes = extremesOf(values);
  const bool isOrdinary = -extremes.lowest < maskMagnitude && extremes.highest < maskMagnitude;
  seen_.hasHuge |= !isOrdinary;
  if (!isOrdinary || values.empty()) return;
  seen_.add({.nonZeros = extremes.nonZeros, .lowest = extremes.lowest, .highest = extremes.highest});
  widenTo(std::ldexp(2, std::ilogb(std::max({-extremes.lowest, extremes.highest, smallestReach}))));
  countTails(values, extremes, static_cast<float>(binCount / (2 * seen_.reach)), &bins_[binCount / 2]);
}

void Histogram::putInto(Parcel& parcel) const {
  parcel.put(seen_);
  parcel.putAll(bins_);
}

void Histogram::absorb(Parcel& parcel) {
  Histogram other;
  other.seen_ = parcel.take<Totals>();
  other.bins_ = parcel.takeAll<int64_t>();
  seen_.add(other.seen_);
  if (other.bins_.empty()) return;
  widenTo(other.seen_.reach);
  other.widenTo(seen_.reach);
  std::ranges::transform(bins_, other.bins_, bins_.begin(), std::plus());
}

void Histogram::widenTo(double reach) {
  if (reach <= seen_.reach) return;
  std::vector<int64_t> merged(binCount);
  if (!bins_.empty()) {
    const int doublings = std::min(std::ilogb(reach) - std::ilogb(seen_.reach), 30);
    for (int bin = 0; bin < binCount; ++bin)
      merged[((bin - (binCount / 2)) >> doublings) + (binCount / 2)] += bins_[bin];
  }
  bins_ = std::move(merged);
  seen_.reach = reach;
}

// Every range holds exact zeros without error.
double Histogram::errorWithin(Clamp range, Clamp useful) const {
  const double step = (range.max - range.min) / 255;
  const double width = 2 * seen_.reach / binCount;
  const auto valueAt = [&](int bin) {
    return std::min(std::max(((bin + 0.5) * width) - seen_.reach, useful.min), useful.max);
  };
  double error = static_cast<double>(seen_.nonZeros) * step * step / 12;
  const auto addClipping = [&](int bin, double end) {
    if (bins_[bin] > 0) error += static_cast<double>(bins_[bin]) * (valueAt(bin) - end) * (valueAt(bin) - end);
  };
  for (int bin = 0; bin < binCount && valueAt(bin) < range.min; ++bin) addClipping(bin, range.min);
  for (int bin = binCount - 1; bin >= 0 && valueAt(bin) > range.max; --bin) addClipping(bin, range.max);
  return error;
}

Clamp Histogram::bestRange(Clamp useful, bool mayClip) const {
  constexpr int tries = 32;
  Clamp range{std::max<double>(seen_.lowest, useful.min), std::min<double>(seen_.highest, useful.max)};
  if (!mayClip || bins_.empty()) return range;
  double least = errorWithin(range, useful);
  // Each end shrinks in turn. One at which the users saturate is kept: otherwise a Relu6 could never give 6.
  for (double* end : {&range.max, &range.min}) {
    const double extreme = *end;
    if (extreme == 0 || extreme == useful.min || extreme == useful.max) continue;
    double best = extreme;
    for (int attempt = 1; attempt <= tries; ++attempt) {
      *end = extreme * (1 - ((1.0 - leastKept) * attempt / tries));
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
