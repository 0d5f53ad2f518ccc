// Convolutions and dense layers, with their weights arranged once for any number of runs.
#pragma once

#include "ops/convolution.h"
#include "ops/kernels/accuracy.h"
#include "ops/kernels/matrix_kernel.h"
#include "ops/kernels/rough_matrix_kernel.h"
#include "ops/kernels/sliding.h"

namespace ferry {

class PackedLayer {
 public:
  // A Conv, a Dense, or a MatMul by one matrix.
  static bool suits(const Op& op, const Type& weights);

  // `parameters` are the weights and any bias. The method follows from `input`, the type that the graph declares, so
  // that a result never depends on which input came first.
  PackedLayer(Op op, const Type& input, Tensors parameters, Accuracy accuracy = Accuracy::Full);

  // Computes in float32 and gives that, whatever the operands are.
  Tensor operator()(const Tensor& input) const;

  int64_t byteCount() const;

 private:
  enum class Method : uint8_t { Product, Patches, Depthwise, Winograd };

  void multiply(size_t group, MatrixRows a, float* result, int64_t resultStride, FloatClamp clamp) const;
  void convolve(const Conv& conv, const Pixels& x, const Pixels& y) const;
  void convolvePatches(const Conv& conv, const Pixels& x, Slider& slider, const Pixels& y) const;

  Op op_;
  Types parameters_;
  Method method_ = Method::Product;
  std::vector<PackedMatrix> matrices_;      // one for each group, or for each point of a Winograd tile
  std::vector<RoughMatrix> roughMatrices_;  // in place of those of the groups
  Tensor byTap_;                            // of a depthwise layer: the bias, then the factors of each tap
};

}  // namespace ferry
