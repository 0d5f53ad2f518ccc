// Four-bit weights. The scales and the steps are both computed while the output streams, and never held whole.
#pragma once

#include "ir/block_weights.h"

namespace ferry {

bool fitsBlocks(const Constant& weights, int64_t blockSize);

// For a float32 matrix that fits.
BlockWeights inBlocks(const Constant& weights, int64_t blockSize);

struct BlockCandidate {
  Constant weights;
  bool feedsLayer;
  bool isLookedUp;
};

// The candidates are in the order in which they run. Gives the indices of those that can bear four bits, in order. The
// others are to have eight.
std::vector<size_t> leastSensitive(std::span<const BlockCandidate> candidates, int64_t blockSize);

// Rounds each block to steps from -8 to 7, under the scale that loses least. Each scale is exact in float16 and
// bfloat16.
void roundBlocks(std::span<const float> weights, std::span<float> scales, std::span<int8_t> steps);

}  // namespace ferry
