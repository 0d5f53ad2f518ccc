#include "ops/kernels/matrix_kernel.h"

#include <Eigen/Core>

namespace ferry {

void addProduct(MatrixRows a, MatrixRows b, int64_t depth, float* result, int64_t resultStride) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto map = [](MatrixRows rows, int64_t length) {
    return Eigen::Map<Matrix, Eigen::Unaligned, Eigen::OuterStride<>>(
        rows.data, static_cast<Eigen::Index>(rows.count), static_cast<Eigen::Index>(length),
        Eigen::OuterStride<>(static_cast<Eigen::Index>(rows.stride)));
  };
  map({result, a.count, resultStride}, b.count).noalias() += map(a, depth) * map(b, depth).transpose();
}

}  // namespace ferry
