// The one float matrix product, behind MatMul and the convolutions.
#pragma once

#include "ops/kernels/lanes.h"

namespace ferry {

// Rows that lie `stride` elements apart.
struct MatrixRows {
  const float* data;
  int64_t count;
  int64_t stride;
};

// The second factor of a product, in the order in which the inner loop reads it.
class PackedMatrix {
 public:
  // Each row has `depth` elements, which lie `step` apart. `bias` has one for each row, or is null.
  PackedMatrix(MatrixRows rows, int64_t depth, int64_t step = 1, const float* bias = nullptr);

  // result[i][j] = clamp(bias[j] + the dot product of a[i] and row j). Each sum is taken in the order of its terms.
  void multiply(MatrixRows a, float* result, int64_t resultStride, FloatClamp clamp = {}) const;

  int64_t byteCount() const { return std::ssize(panels_.bytes()); }

 private:
  int64_t count_;
  int64_t depth_;
  Tensor panels_;  // [panel, 1 + depth, the panel's rows], with the biases first
};

}  // namespace ferry
