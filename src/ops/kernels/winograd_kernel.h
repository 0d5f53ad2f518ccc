// Winograd's F(4x4, 3x3): a tile of 4 by 4 results takes 36 multiplications for each pair of channels, instead of 144.
// It is off by about 1e-5 of the results' size, and an infinity spoils its whole tile.
#pragma once

#include "ops/convolution.h"
#include "ops/kernels/matrix_kernel.h"
#include "ops/kernels/sliding.h"

namespace ferry {

// Whether it applies and pays. An unknown size counts as a large one.
bool suitsWinograd(const Conv& conv, const Type& input, const Ints& weights);

// A matrix for each point of a tile, from float32 weights and bias.
std::vector<PackedMatrix> winogradFilters(const Tensor& weights, const Tensor& bias);

void convolveByWinograd(const Conv& conv, const std::vector<PackedMatrix>& filters, const Pixels& x, const Pixels& y);

}  // namespace ferry
