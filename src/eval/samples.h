#pragma once

#include "ir/tensor.h"

namespace ferry {

// Sets of inputs for a graph, loaded one at a time.
struct Samples {
  size_t count = 0;
  std::function<std::vector<Tensor>(size_t index)> load;
};

}  // namespace ferry
