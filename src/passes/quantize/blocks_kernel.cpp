#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "passes/quantize/blocks.h"

namespace ferry {
namespace {

using Block = Eigen::Map<const Eigen::ArrayXf>;

auto stepsOf(const Block& block, float scale) { return (block * (1 / scale)).rint().max(-8.F).min(7.F); }

// Files hold float16, and XNNPACK narrows that to bfloat16.
float storable(float scale) {
  constexpr float smallest = 0x1p-17F;  // below it, float16 has fewer digits than bfloat16
  return static_cast<float>(Eigen::bfloat16(std::copysign(std::max(std::abs(scale), smallest), scale)));
}

// The largest weight goes to the side that has eight steps. Putting it a little short of the last step, or clipping it,
// often suits the other weights better.
float bestScale(const Block& block) {
  const float high = block.maxCoeff();
  const float low = block.minCoeff();
  const float extreme = high > -low ? high : low;
  float best = 0;
  float least = INFINITY;
  for (const float reach : {7.0F, 7.4F, 7.7F, 8.0F, 8.3F, 8.6F, 9.0F}) {
    const float scale = storable(extreme / -reach);
    const float error = (block - (stepsOf(block, scale) * scale)).square().sum();
    if (error >= least) continue;
    least = error;
    best = scale;
  }
  return best;
}

}  // namespace

void roundBlocks(std::span<const float> weights, std::span<float> scales, std::span<int8_t> steps) {
  const auto size = static_cast<Eigen::Index>(weights.size() / scales.size());
  Eigen::ArrayXf rounded(size);
  for (size_t index = 0; index < scales.size(); ++index) {
    const Block block(&weights[index * size], size);
    scales[index] = bestScale(block);
    rounded = stepsOf(block, scales[index]);
    std::ranges::transform(rounded, &steps[index * size], [](float step) { return static_cast<int8_t>(step); });
  }
}

}  // namespace ferry
