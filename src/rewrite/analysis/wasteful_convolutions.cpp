#include "rewrite/analysis/wasteful_convolutions.h"

#include <algorithm>

#include "ops/convolution.h"
#include "rewrite/staging.h"

namespace ferry {

std::optional<size_t> sparselySeenAxis(const Node& node) {
  constexpr int64_t fewestChannels = 32;  // with fewer, the slices and sums cost more than they save
  constexpr double leastWaste = 0.2;
  const auto* conv = node.as<Conv>();
  const Constant* weights =
      conv && conv->window.isDilated() && !touchesQuantized(node) ? node.input(1)->constant() : nullptr;
  if (!weights || conv->window.isStrided() || conv->groups > 1 ||
      std::min(weights->shape().front(), weights->shape().back()) < fewestChannels)
    return std::nullopt;
  const Shape sizes = spatialSizes(conv->layout, node.input()->shape());
  for (size_t axis = 0; axis < sizes.size() && isStatic(sizes); ++axis) {
    const int64_t dilation = conv->window.dilations[axis];
    if (weights->shape()[axis + 1] != 3 ||
        conv->window.padding(axis, sizes[axis], 3) != std::pair<Dim, Dim>(dilation, dilation))
      continue;
    const double waste = 2.0 / 3 * static_cast<double>(dilation) / static_cast<double>(sizes[axis].value());
    if (dilation > 1 && dilation < sizes[axis].value() && waste >= leastWaste) return axis;
  }
  return std::nullopt;
}

bool isLargeDepthwise(const Node& node) {
  constexpr int64_t fewestChannels = 8;  // which fill a vector
  constexpr int64_t mostTaps = 1024;     // beyond which the graph would grow by too many nodes
  const auto* conv = node.as<Conv>();
  const Constant* weights = conv && !touchesQuantized(node) ? node.input(1)->constant() : nullptr;
  if (!weights || conv->groups < fewestChannels || conv->groups != weights->shape().front() ||
      weights->shape().back() != 1)
    return false;
  const int64_t taps = weights->count() / conv->groups;
  return taps > mostUnrolledTaps && taps <= mostTaps;
}

bool hasCheapPhases(const Node& node, int64_t mostGrowth) {
  const auto* conv = node.as<ConvTranspose>();
  if (!conv || node.input()->rank() != 4 || !node.input(1)->constant() || touchesQuantized(node)) return false;
  const Ints& strides = conv->window.strides;
  const Ints kernel = kernelOf(node.input(1)->type());
  const Dim padded = ceilDiv(kernel[0], strides[0]) * ceilDiv(kernel[1], strides[1]) * product(strides);
  const bool keepsOrder = strides[0] == 1 || spatialSizes(conv->layout, node.input()->shape())[1] == 1;
  return conv->window.isStrided() && (strides[0] == strides[1] || keepsOrder) &&
         padded.value() <= mostGrowth * product(kernel);
}

}  // namespace ferry
