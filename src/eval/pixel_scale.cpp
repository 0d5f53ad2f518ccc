#include "eval/pixel_scale.h"

#include <algorithm>
#include <functional>

#include "base/error.h"

namespace ferry {

bool PixelScale::isUniform() const {
  const auto areAlike = [](const std::vector<double>& numbers) {
    return std::ranges::adjacent_find(numbers, std::not_equal_to()) == numbers.end();
  };
  return areAlike(mean) && areAlike(deviation);
}

PixelScale PixelScale::forChannels(int64_t channels) const {
  const auto forEach = [&](const std::vector<double>& given, double fallback) {
    if (given.size() <= 1) return std::vector<double>(channels, given.empty() ? fallback : given[0]);
    if (std::ssize(given) != channels)
      badUsage(option("mean"), " and ", option("std"), " need one number or ", channels, ", not ", given);
    return given;
  };
  if (std::ranges::count(deviation, 0.0) > 0) badUsage(option("std"), " cannot be 0");
  return {forEach(mean, 0), forEach(deviation, 1)};
}

}  // namespace ferry
