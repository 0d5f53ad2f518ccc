// The one float matrix product, behind MatMul and the convolutions.
#pragma once

#include <cstdint>

namespace ferry {

// Rows that lie `stride` elements apart.
struct MatrixRows {
  float* data;
  int64_t count;
  int64_t stride;
};

// result[i][j] += the dot product of a[i] and b[j], each `depth` long
void addProduct(MatrixRows a, MatrixRows b, int64_t depth, float* result, int64_t resultStride);

}  // namespace ferry
