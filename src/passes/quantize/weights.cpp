#include "passes/quantize/weights.h"

#include <algorithm>
#include <cmath>

#include "passes/quantize/histogram.h"

namespace ferry {

void forEachRow(const Constant& weights, const std::function<void(int64_t, std::span<const float>)>& visit) {
  const int64_t count = weights.shape().empty() ? 1 : weights.shape()[0];
  const SourcePtr bytes = weights.bytes();
  const Tensor row(DType::Float32, {count == 0 ? 0 : weights.count() / count});
  for (int64_t index = 0; index < count; ++index) {
    bytes->read(index * row.bytes().size(), row.bytes());
    visit(index, row.as<float>());
  }
}

std::vector<double> rowMagnitudes(const Constant& weights) {
  std::vector<double> magnitudes;
  forEachRow(weights, [&](int64_t, std::span<const float> row) { magnitudes.push_back(largestMagnitude(row)); });
  return magnitudes;
}

std::optional<Element> elementSpanning(const Constant& weights, DType dtype, bool isSymmetric) {
  float low = 0;
  float high = 0;
  forEachRow(weights, [&](int64_t, std::span<const float> row) {
    for (const float value : row) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
  });
  if (!std::isfinite(high - low)) return std::nullopt;
  return isSymmetric ? symmetricElement(dtype, std::max(-low, high)) : elementFor(dtype, low, high);
}

Element symmetricInt8(std::vector<double> magnitudes, bool perRow) {
  constexpr double smallest = 1e-12;  // a row of zeros still needs a scale
  if (!perRow) magnitudes = {std::ranges::max(magnitudes)};
  for (double& scale : magnitudes) scale = static_cast<float>(std::max(scale, smallest) / highestOf(DType::Int8));
  return {DType::Int8, {std::move(magnitudes)}};
}

}  // namespace ferry
