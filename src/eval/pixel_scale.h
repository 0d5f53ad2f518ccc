// What `mean` and `std` say: an image's pixels, from 0 to 255, become (pixel - mean) / deviation.
#pragma once

#include <cstdint>
#include <vector>

namespace ferry {

// Each list has no entry, one, or one for each channel.
struct PixelScale {
  std::vector<double> mean;
  std::vector<double> deviation;

  bool isGiven() const { return !mean.empty() || !deviation.empty(); }
  // Whether all channels are scaled alike.
  bool isUniform() const;
  // With one entry for each channel. Lists of another length are a usage error.
  PixelScale forChannels(int64_t channels) const;
};

}  // namespace ferry
