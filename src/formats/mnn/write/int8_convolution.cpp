// Convolutions from int8 to int8. A rounding that goes the other way spreads through the layers after it, so each form
// keeps as near to the source's arithmetic as its kernel allows.
#include <algorithm>
#include <cmath>

#include "formats/mnn/int8_bias.h"
#include "formats/mnn/write/int8.h"
#include "ir/block_weights.h"
#include "rewrite/analysis/layers.h"

namespace ferry::mnn {
namespace {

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

// From the sum of products to the result, rounded as in XNNPACK and ONNX Runtime.
std::vector<double> requantizationOf(const Element& x, const Element& weights, const Element& result) {
  std::vector<double> scales;
  for (const double scale : weights.quantization->scales)
    scales.push_back(static_cast<float>(scaleOf(x)) * static_cast<float>(scale) / static_cast<float>(scaleOf(result)));
  return scales;
}

Attributes boundsOf(const Node& node, const Element& result) {
  const Clamp range = *activationOf(node.op());
  const Ints bounds = Tensor::ofReals(DType::Float32, {2}, {range.min, range.max}).converted(result).ints();
  return {{"min", bounds[0]}, {"max", bounds[1]}};
}

struct Layer {
  Term* x;
  const Constant& weights;
  Constant bias;
  const Type& result;
  Attributes window;
  Attributes bounds;
};

// The depthwise kernel has only an integer bias.
Spelled withIntegerBias(Speller& out, const Layer& given) {
  const Element& x = given.x->element();
  const Element& result = given.result.element;
  const Constant weights = withRoomForBias(given.weights, given.bias.reals(), x, result);
  const Int8Bias layer{weights, requantizationOf(x, weights.element(), result), zeroPointOf(x), zeroPointOf(result)};
  if (layer.resultZeroPoint != 0 && std::ranges::max(layer.scales) > 0.5)
    return cannotRun(Limit::Quantization, "with a result so much finer than its products");
  const Constant bias = layer.stored(given.bias.converted(biasElementFor(x, weights.element())));
  const Terms inputs{given.x, embedded(out, weights), embedded(out, bias),
                     embedded(out, Tensor::ofReals(DType::Float32, bias.shape(), layer.scales))};
  return out.call(given.result, "DepthwiseConvInt8", inputs, joined(given.window, given.bounds));
}

// The steps less their zero point, which still take a byte each in the file.
Term* wholeNumbersOf(Speller& out, const Constant& weights) {
  const int64_t rows = weights.shape()[0];
  const BlockWeights blocks{weights.relabelled(DType::Int8).reshaped({rows, weights.count() / rows}),
                            Tensor::ofReals(DType::Float32, {rows, 1}, {1}),
                            Tensor::ofInts(DType::Int8, {rows, 1}, weights.element().quantization->zeroPoints), 8};
  Term* steps = embedded(out, blocks.steps);
  steps->blocks = std::make_shared<BlockWeights>(blocks);
  return steps;
}

// For weights with a zero point: the integers' own arithmetic, in floats.
Term* onWholeNumbers(Speller& out, std::string_view op, const Layer& layer) {
  constexpr double withoutFractions = 0x1.8p23;  // adding it rounds halves to even
  const Element& x = layer.x->element();
  const Element& result = layer.result.element;
  const Constant bias = layer.bias.converted(biasElementFor(x, layer.weights.element()))
                            .relabelled(DType::Int32)
                            .converted(DType::Float32);
  const Terms inputs{int8ToFloat(out, layer.x, 1, zeroPointOf(x)), wholeNumbersOf(out, layer.weights),
                     embedded(out, bias)};
  Term* sums = out.call(layer.result.withElement(DType::Float32), op, inputs, layer.window);
  Term* scaled = withNumber(out, "MUL", sums, requantizationOf(x, layer.weights.element(), result)[0]);
  Term* rounded = withNumber(out, "SUB", withNumber(out, "ADD", scaled, withoutFractions), withoutFractions);
  return floatToInt8(out, rounded, result, 1, zeroPointOf(result), layer.bounds);
}

}  // namespace

Spelled integerConvolution(Speller& out, const Node& node, std::string_view op, Term* x, const Constant& weights,
                           const Type& result, Attributes attributes) {
  const auto isInt8 = [](const Element& element) { return element.isPerTensor() && element.dtype == DType::Int8; };
  const bool isDepthwise = op == "ConvolutionDepthwise";
  const bool isOneGroup = op == "Convolution" && integerIn(attributes, "groups") <= 1;
  const bool isSymmetric = isSymmetricByRows(weights.element());
  if (!(isDepthwise || isOneGroup) || !isInt8(x->element()) || !isInt8(result.element) ||
      !(isSymmetric || isInt8(weights.element())))
    return cannotRun(Limit::Quantization, "on these quantized types");

  const Layer layer{x, weights, biasOf(node), result, std::move(attributes), boundsOf(node, result.element)};
  if (!isSymmetric) return onWholeNumbers(out, op, layer);
  if (isDepthwise) return withIntegerBias(out, layer);
  return out.call(result, "ConvInt8", {x, embedded(out, weights), embedded(out, layer.bias)},
                  joined(layer.window, layer.bounds));
}

}  // namespace ferry::mnn
