#include <algorithm>
#include <cmath>

#include "passes/quantize/rounded_nodes.h"

namespace ferry {

Tensor RoundedNodes::rounded(const Tensor& tensor, const Element& element) {
  if (tensor.element() != DType::Float32 || !element.isPerTensor())
    return tensor.converted(element).converted(DType::Float32);
  const auto scale = static_cast<float>(element.quantization->scales[0]);
  const auto zero = static_cast<double>(element.quantization->zeroPoints[0]);
  const FloatClamp steps({lowestOf(element.dtype) - zero, highestOf(element.dtype) - zero});
  const Tensor result(DType::Float32, tensor.shape());
  std::ranges::transform(tensor.as<float>(), result.as<float>().begin(),
                         [=](float value) { return steps(std::nearbyint(value / scale)) * scale; });
  return result;
}

}  // namespace ferry
