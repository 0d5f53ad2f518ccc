#include <algorithm>
#include <cmath>

#include "api/samples/resample.h"

namespace ferry {
namespace {

// The source's indices that one index of the result draws on.
struct Taps {
  int64_t first;
  std::vector<float> weights;
};

Taps tapsOf(int64_t index, double from, int64_t to) {
  const double scale = from / static_cast<double>(to);
  const double radius = std::max(scale, 1.0);
  const double centre = ((static_cast<double>(index) + 0.5) * scale) - 0.5;
  Taps taps{std::max<int64_t>(static_cast<int64_t>(std::floor(centre - radius)) + 1, 0)};
  float total = 0;
  for (int64_t at = taps.first; static_cast<double>(at) < std::min(from, centre + radius); ++at)
    total += taps.weights.emplace_back(1 - (std::abs(static_cast<double>(at) - centre) / radius));
  for (float& weight : taps.weights) weight /= total;
  return taps;
}

template <class Stored>
[[gnu::noinline]] void addRow(const Stored* row, float weight, std::span<float> sums) {
  float* __restrict sum = sums.data();
  for (size_t i = 0; i < sums.size(); ++i) sum[i] += weight * static_cast<float>(row[i]);
}

[[gnu::noinline]] void resampleRow(const float* row, const std::vector<Taps>& columns, ptrdiff_t channels, float* out) {
  for (const Taps& taps : columns)
    for (ptrdiff_t channel = 0; channel < channels; ++channel) {
      const float* first = row + (taps.first * channels) + channel;
      float sum = 0;
      for (ptrdiff_t tap = 0; tap < std::ssize(taps.weights); ++tap) sum += taps.weights[tap] * first[tap * channels];
      *out++ = sum;
    }
}

}  // namespace

Tensor resampled(const Raster& raster, int64_t height, int64_t width) {
  constexpr float deepSteps = 257;  // of 16 bits in one step of 8
  std::vector<Taps> columns;
  for (int64_t column = 0; column < width; ++column) columns.push_back(tapsOf(column, raster.width, width));
  const Tensor image(DType::Float32, {height, width, raster.channels});
  std::vector<float> sums(static_cast<size_t>(std::ceil(raster.width)) * raster.channels);
  for (int64_t row = 0; row < height; ++row) {
    std::ranges::fill(sums, 0.0F);
    const Taps taps = tapsOf(row, raster.height, height);
    for (int64_t tap = 0; tap < std::ssize(taps.weights); ++tap) {
      const int64_t start = (taps.first + tap) * raster.rowStride;
      if (raster.isDeep)
        addRow(static_cast<const uint16_t*>(raster.pixels) + start, taps.weights[tap] / deepSteps, sums);
      else
        addRow(static_cast<const uint8_t*>(raster.pixels) + start, taps.weights[tap], sums);
    }
    resampleRow(sums.data(), columns, raster.channels, image.as<float>().data() + (row * width * raster.channels));
  }
  return image;
}

}  // namespace ferry
