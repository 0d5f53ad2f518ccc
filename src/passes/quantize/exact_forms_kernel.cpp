#include <algorithm>
#include <cmath>

#include "passes/quantize/exact_forms.h"
#include "passes/quantize/histogram.h"
#include "passes/quantize/weights.h"

namespace ferry {
namespace {

constexpr double rounding = 0x1p-21;  // of a product and a sum in float32, as a share of the largest weight

bool holdsExactly(const Element& element, const Constant& weights, double largest) {
  constexpr int64_t slabCount = 1 << 16;
  const Constant restored = weights.converted(element).converted(DType::Float32);
  const double tolerance = element.isQuantized() ? rounding * largest : 0;
  const auto isSame = [&](float x, float y) { return std::abs(x - y) <= tolerance; };
  const int64_t rows = weights.shape()[0];
  const int64_t step = std::max<int64_t>(1, slabCount * rows / weights.count());
  for (int64_t begin = 0; begin < rows; begin += step) {
    const int64_t end = std::min(begin + step, rows);
    if (!std::ranges::equal(weights.rows(begin, end).load().as<float>(), restored.rows(begin, end).load().as<float>(),
                            isSame))
      return false;
  }
  return true;
}

}  // namespace

std::optional<Constant> exactSmallForm(const Constant& weights) {
  const std::vector<double> magnitudes = rowMagnitudes(weights);
  const double largest = std::ranges::max(magnitudes);
  if (!std::isfinite(largest)) return std::nullopt;
  for (const Element& element :
       {symmetricInt8(magnitudes, true), *elementSpanning(weights, DType::Int8), Element(DType::Float16)})
    if (holdsExactly(element, weights, largest)) return weights.converted(element);
  return std::nullopt;
}

}  // namespace ferry
