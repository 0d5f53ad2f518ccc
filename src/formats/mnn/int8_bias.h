// With an integer bias, a convolution computes (sum of products + bias) * scale on the stored integers, so its bias
// also has to make up for the zero points of its input and its result.
#pragma once

#include "ir/constant.h"

namespace ferry::mnn {

struct Int8Bias {
  Constant weights;            // int8 [outputs, ...]
  std::vector<double> scales;  // for each output, from the sum to the result
  int64_t inputZeroPoint;
  int64_t resultZeroPoint;

  // Both are int32, and are computed only when they are read.
  Constant stored(const Constant& plain) const;
  Constant plain(const Constant& stored) const;
};

}  // namespace ferry::mnn
