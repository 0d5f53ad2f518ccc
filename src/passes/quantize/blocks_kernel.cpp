#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "passes/quantize/blocks.h"

namespace ferry {
namespace {

using Block = Eigen::Map<const Eigen::ArrayXf>;

auto stepsOf(const Block& block, float scale) { return (block * (1 / scale)).rint().max(-8.F).min(7.F); }

// Files hold float16, and XNNPACK narrows that to bfloat16. It refuses a scale that is not positive.
float storable(float scale) {
  constexpr float smallest = 0x1p-17F;  // below it, float16 has fewer digits than bfloat16
  return static_cast<float>(Eigen::bfloat16(std::max(scale, smallest)));
}

// Putting the largest weight a little short of the last step, or clipping it, often suits the other weights better.
float bestScale(const Block& block) {
  const float spanning = std::max(block.maxCoeff() / 7, block.minCoeff() / -8);
  float best = 0;
  float least = INFINITY;
  for (const float share : {1.0F, 1.05F, 0.96F, 0.92F, 0.88F, 0.84F, 0.8F}) {
    const float scale = storable(spanning * share);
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
