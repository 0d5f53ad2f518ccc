// A matrix product in 16-bit integers, of which one instruction multiplies twice as many as of floats.
//
// Each row of either factor is scaled to an L2 norm of about 2^15 and rounded, so by the Cauchy-Schwarz inequality no
// dot product overflows 32 bits. A result is off by about 1e-5 of the product of its two rows' norms.
#pragma once

#include "ops/kernels/matrix_kernel.h"

namespace ferry {

// As PackedMatrix. A row that holds an infinity gives NaNs.
class RoughMatrix {
 public:
  // Beyond this, a row of equal magnitudes would be rounded nearly as coarsely as in int8.
  static constexpr int64_t mostDepth = 8192;

  RoughMatrix(MatrixRows rows, int64_t depth, const float* bias = nullptr);

  void multiply(MatrixRows a, float* result, int64_t resultStride, FloatClamp clamp = {}) const;

  int64_t byteCount() const { return std::ssize(panels_.bytes()); }

 private:
  int64_t count_;
  int64_t depth_;
  Tensor panels_;  // [panel, 2 + pairs, the panel's rows]: the biases, the scales, and then pairs of int16
};

}  // namespace ferry
