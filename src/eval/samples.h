#pragma once

#include <algorithm>

#include "ir/tensor.h"

namespace ferry {

// Which of the user's files gave samples.
struct SampleFiles {
  size_t used = 0;
  std::vector<std::string> skipped;
};

// Sets of inputs for a graph, loaded one at a time.
struct Samples {
  // At most so many, evenly spaced: neighbours in a folder are often alike.
  Samples spread(size_t most) const {
    const size_t fewer = std::min(count, most);
    return {fewer, [all = *this, fewer](size_t index) { return all.load(uint64_t{index} * all.count / fewer); }, files};
  }

  size_t count = 0;
  std::function<std::vector<Tensor>(size_t index)> load;
  SampleFiles files;
};

// Of the calibration's samples, the error is measured on this many.
constexpr size_t measuredSamples = 8;

}  // namespace ferry
