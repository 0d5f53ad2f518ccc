#include "rewrite/analysis/layers.h"

#include <algorithm>
#include <cmath>

#include "ops/convolution.h"
#include "ops/linear.h"

namespace ferry {

int64_t channelAxisOf(const Node& layer) {
  return channelAxis(layoutOf(layer.op()).value_or(Layout::ChannelsLast), layer.output()->rank());
}

bool isDynamicRange(const Node& node) {
  return node.op().traits().isLayer && node.input()->element() == DType::Float32 && node.input(1)->isQuantized() &&
         node.input(1)->constant() && !node.output()->isQuantized();
}

bool isSymmetricByRows(const Element& weights) {
  return weights.dtype == DType::Int8 && weights.isQuantized() && weights.quantization->axis == 0 &&
         allEqual(weights.quantization->zeroPoints, 0);
}

bool paysToRoundInputs(const Constant& weights) {
  constexpr int64_t fewestChannels = 8;
  return weights.shape().back() >= fewestChannels;
}

bool hasVaryingLength(const Node& node) {
  return node.is<Dense>() && node.input()->type().isRanked() && node.input()->rank() == 3 &&
         !node.input()->dim(1).isStatic();
}

Element biasElementFor(const Element& x, const Element& weights) {
  std::vector<double> scales = weights.quantization->scales;
  for (double& scale : scales) scale = static_cast<float>(scale * x.quantization->scales[0]);
  return {byteSize(x.dtype) == 1 ? DType::Int32 : DType::Int64, {scales}};
}

std::optional<Constant> integerBias(const Constant& bias, const Element& x, const Element& weights) {
  if (x.isPerAxis() || weights.quantization->axis != 0) return std::nullopt;
  const Element element = biasElementFor(x, weights);
  if (bias.element() == element) return bias;
  if (std::ranges::count(element.quantization->scales, 0.0) > 0) return std::nullopt;
  const Tensor quantized = bias.load().converted(element);
  const auto isSaturated = [&](double stored) { return std::abs(stored) >= highestOf(element.dtype); };
  return std::ranges::any_of(quantized.reals(), isSaturated) ? std::nullopt : std::optional<Constant>(quantized);
}

}  // namespace ferry
