#include <cmath>

#include "ops/convolution.h"
#include "ops/kernels/lanes.h"
#include "passes/quantize/weight_survey.h"
#include "passes/quantize/weights.h"

namespace ferry {
namespace {

// The rounding errors of one tap's weights, each times its input channel's mean.
[[gnu::noinline]] float shiftOfTap(const float* weights, const float* means, ptrdiff_t channels, float scale) {
  Lanes sums{};
  ptrdiff_t done = 0;
  for (; done + laneCount <= channels; done += laneCount) {
    const Lanes values = lanesAt(weights + done);
    sums += ((__builtin_elementwise_nearbyint(values / scale) * scale) - values) * lanesAt(means + done);
  }
  float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; done < channels; ++done)
    sum += ((std::nearbyint(weights[done] / scale) * scale) - weights[done]) * means[done];
  return sum;
}

std::vector<double> roundingShifts(const Node& layer, const Constant& weights, const Element& element,
                                   const std::vector<float>& means) {
  const int64_t rows = weights.shape()[0];
  const auto channels = static_cast<ptrdiff_t>(weights.shape().back());
  const int64_t groups = channels == 0 ? 0 : std::ssize(means) / channels;
  std::vector<double> shifts(rows);
  if (layer.is<ConvTranspose>() || groups == 0) return shifts;  // there, each result sees only some of the taps
  forEachRow(weights, [&](int64_t row, std::span<const float> values) {
    const auto scale = static_cast<float>(element.quantization->scales[element.isPerAxis() ? row : 0]);
    const float* ownMeans = means.data() + (row / (rows / groups) * channels);
    for (ptrdiff_t tap = 0; tap < std::ssize(values); tap += channels)
      shifts[row] += shiftOfTap(values.data() + tap, ownMeans, channels, scale);
  });
  return shifts;
}

}  // namespace

const std::vector<double>& WeightSurvey::magnitudesOf(const Node& layer, const Constant& weights) {
  Layer& known = layers_[&layer];
  if (known.magnitudes.empty()) known.magnitudes = rowMagnitudes(weights);
  return known.magnitudes;
}

const std::vector<double>& WeightSurvey::roundingShiftsOf(const Node& layer, const Constant& weights,
                                                          const Element& element, const std::vector<double>& means) {
  Layer& known = layers_[&layer];
  if (known.shifts.empty() || known.element != element) {
    known.shifts = roundingShifts(layer, weights, element, {means.begin(), means.end()});
    known.element = element;
  }
  return known.shifts;
}

}  // namespace ferry
