#include "formats/mnn/write/int8.h"

#include <algorithm>
#include <cmath>

#include "formats/mnn/int8_bias.h"
#include "rewrite/analysis/layers.h"

namespace ferry::mnn {
namespace {

// The kernels that translate int8 take images. Any other tensor passes through them as rows of channels.
Term* translated(Speller& out, std::string_view op, Term* x, const Element& to, Attributes attributes) {
  if (x->rank() == 4) return out.call(x->type.withElement(to), op, {x}, std::move(attributes));
  const Dim channels = x->rank() > 0 ? x->shape().back() : 1;
  const Dim rows = elementCount(part(x->shape(), 0, std::max<int64_t>(x->rank() - 1, 0)));
  return reshape(out, translated(out, op, reshape(out, x, {rows, channels, 1, 1}), to, std::move(attributes)),
                 x->shape());
}

Term* floatToInt8(Speller& out, Term* x, const Element& to, double scale, int64_t zeroPoint) {
  return translated(out, "FloatToInt8", x, to, {{"tensor_scales", std::vector{1 / scale}}, {"zero_point", zeroPoint}});
}

Term* int8ToFloat(Speller& out, Term* x, double scale, int64_t zeroPoint) {
  return translated(out, "Int8ToFloat", x, DType::Float32,
                    {{"tensor_scales", std::vector{scale}}, {"zero_point", zeroPoint}});
}

int64_t offsetOf(DType dtype) { return dtype == DType::UInt8 ? INT8_MIN : 0; }

double scaleOf(const Element& element) { return element.quantization->scales[0]; }

// With a scale for each row, large enough that the bias and the result's zero point fit in int32.
Constant withRoomForBias(const Constant& weights, const std::vector<double>& bias, const Element& x,
                         const Element& result) {
  constexpr double mostSteps = 1 << 30;
  Quantization raised = *weights.element().quantization;
  raised.scales.resize(bias.size(), raised.scales[0]);
  raised.zeroPoints.resize(bias.size());
  const Constant byRow = weights.relabelled({DType::Int8, raised});
  for (size_t row = 0; row < bias.size(); ++row) {
    const double largest = std::abs(bias[row]) + (-INT8_MIN * scaleOf(result));
    raised.scales[row] = std::max(raised.scales[row], largest / scaleOf(x) / mostSteps);
  }
  return raised == *byRow.element().quantization ? byRow : byRow.converted({DType::Int8, raised});
}

}  // namespace

bool isSymmetricByRow(const Element& weights) {
  return weights.isQuantized() && weights.dtype == DType::Int8 && weights.quantization->axis == 0 &&
         allEqual(weights.quantization->zeroPoints, 0);
}

bool isCoded(const Element& element) { return element.isPerTensor() && byteSize(element.dtype) == 1; }

int64_t zeroPointOf(const Element& element) { return element.quantization->zeroPoints[0] + offsetOf(element.dtype); }

Term* quantize(Speller& out, Term* x, const Element& to) {
  return floatToInt8(out, x, to, to.quantization->scales[0], zeroPointOf(to));
}

Term* dequantize(Speller& out, Term* x) {
  return int8ToFloat(out, x, x->element().quantization->scales[0], zeroPointOf(x->element()));
}

Term* fromIntegers(Speller& out, Term* x, const Element& to) {
  return floatToInt8(out, cast(out, x, DType::Float32), to, 1, offsetOf(to.dtype));
}

Term* toIntegers(Speller& out, Term* x) { return cast(out, int8ToFloat(out, x, 1, offsetOf(x->dtype())), x->dtype()); }

Spelled integerConvolution(Speller& out, const Node& node, std::string_view op, Term* x, const Constant& weights,
                           const Type& result, Attributes attributes) {
  const bool isDepthwise = op == "ConvolutionDepthwise";
  const bool isOneGroup = op == "Convolution" && integerIn(attributes, "groups") <= 1;
  if (!(isDepthwise || isOneGroup) || !isCoded(x->element()) || !isSymmetricByRow(weights.element()) ||
      !isCoded(result.element))
    return cannotRun(Limit::Quantization, "on these quantized types");

  const Constant bias = biasOf(node);
  Int8Bias layer{withRoomForBias(weights, bias.reals(), x->element(), result.element),
                 {},
                 zeroPointOf(x->element()),
                 zeroPointOf(result.element)};
  for (const double scale : layer.weights.element().quantization->scales)
    layer.scales.push_back(static_cast<float>(scale * scaleOf(x->element()) / scaleOf(result.element)));
  // The result's zero point is rounded to a step of the sum.
  if (layer.resultZeroPoint != 0 && std::ranges::max(layer.scales) > 0.5)
    return cannotRun(Limit::Quantization, "with a result so much finer than its products");

  const Clamp range = *activationOf(node.op());
  const Ints bounds = Tensor::ofReals(DType::Float32, {2}, {range.min, range.max}).converted(result.element).ints();
  const int64_t shift = offsetOf(result.dtype());
  attributes.insert(attributes.end(), {{"min", bounds[0] + shift}, {"max", bounds[1] + shift}});
  const Constant steps = bias.converted(biasElementFor(x->element(), layer.weights.element()));
  const Terms inputs{x, embedded(out, layer.weights), embedded(out, layer.stored(steps)),
                     embedded(out, Tensor::ofReals(DType::Float32, bias.shape(), layer.scales))};
  return out.call(result, isDepthwise ? "DepthwiseConvInt8" : "ConvInt8", inputs, std::move(attributes));
}

}  // namespace ferry::mnn
