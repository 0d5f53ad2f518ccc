// Convolutions in floats and in int8, and the ops that lead into and out of int8.
#include <algorithm>
#include <cmath>

#include "formats/mnn/int8_bias.h"
#include "formats/mnn/read/bytes.h"
#include "formats/mnn/read/reading.h"
#include "formats/mnn/windows.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/formulas/layers.h"
#include "ops/linear.h"
#include "rewrite/analysis/layers.h"

namespace ferry::mnn {
namespace {

using fb::Kind;

constexpr double smallestScale = 1e-20;  // for a row of zeros

Window windowOf(const Reading& n) {
  const auto mode = n.enumerated<fb::PadMode>("pad_mode");
  const Ints even{n.integer("pad_y"), n.integer("pad_x")};
  const Ints pads = mode == fb::PadMode::Same ? Ints(4) : n.ints("pads", joined(even, even));
  if (pads.size() < 4) invalid("it has ", pads.size(), " pads, not four");
  if (mode == fb::PadMode::Valid && !allEqual(pads, 0)) unsupported("it has pads in the mode without any");
  return {{n.integer("stride_y"), n.integer("stride_x")},
          {n.integer("dilation_y"), n.integer("dilation_x")},
          {pads[0], pads[1]},
          {pads[2], pads[3]},
          mode == fb::PadMode::Same};
}

Clamp activationOf(const Reading& n) {
  const bool isRelu = n.flag("relu");
  if (n.flag("relu6")) return Clamp::relu6();
  return isRelu ? Clamp::relu() : Clamp();
}

Expr realWeights(const Reading& n) { return n[1]->isQuantized() ? n[1].apply(Dequantize()) : n[1]; }

int64_t groupsOf(const Reading& n) {
  const bool isDepthwise = n.kind() == Kind::ConvolutionDepthwise || n.kind() == Kind::DeconvolutionDepthwise ||
                           n.kind() == Kind::DepthwiseConvInt8;
  return std::max<int64_t>(isDepthwise ? n[1]->dim(0).value() : n.integer("groups"), 1);
}

// A dense layer is a 1x1 convolution of single pixels.
Expr convolved(const Reading& n, const Expr& x, const Expr& weights, Value* bias, const Clamp& activation) {
  const Conv op{n.layout(), windowOf(n), groupsOf(n), activation};
  Values operands{convWeights(weights)};
  if (bias) operands.push_back(bias);
  const Ints kernel = kernelOf(operands[0]->type());
  const Shape sizes = spatialSizes(op.layout, x->shape());
  op.window.check(kernel);
  if (maySkipStart(op.window, kernel, sizes)) unsupported("the runtime shifts its windows, whose strides leave gaps");
  if (sizes != Shape{1, 1} || !allEqual(kernel, 1) || op.groups > 1 || (op.window.isPadded() && !op.window.same))
    return x.apply(op, operands);
  operands[0] = weights.reshape(part(weights->shape(), 0, 2));
  const Expr rows = x.reshape({x->dim(0), weights->dim(1)}).apply(Dense{activation}, operands);
  return rows.reshape(imageShape(op.layout, x->dim(0), weights->dim(0), sizes));
}

Expr readConv(const Reading& n) { return convolved(n, n[0], realWeights(n), n.optional(2), activationOf(n)); }

Expr readConvTranspose(const Reading& n) {
  ConvTranspose op{n.layout(), windowOf(n), groupsOf(n), activationOf(n)};
  const bool hasShape = n.flag("has_output_shape");
  Values operands{convTransposeWeights(realWeights(n), op.groups)};
  if (n.inputCount() > (hasShape ? 3 : 2)) operands.push_back(n[2]);
  const Ints kernel = kernelOf(operands[0]->type());
  const Shape sizes = spatialSizes(op.layout, n[0]->shape());
  const Shape wanted = hasShape ? n.sizes(n.inputCount() - 1) : Shape(4);
  const Ints added = n.ints("output_padding", {0, 0});
  if (wanted.size() != 4 || added.size() != 2) invalid("it does not work on two spatial axes");

  Window& window = op.window;
  const bool isSame = std::exchange(window.same, false);
  window.check(kernel, /*allowsNegativePadding=*/true);
  for (const size_t axis : {0, 1}) {
    const int64_t reach = window.reach(axis, kernel[axis]);
    int64_t cut = isSame ? reach - window.strides[axis] : window.padBefore[axis] + window.padAfter[axis] - added[axis];
    if (hasShape) cut = ((sizes[axis] - 1) * window.strides[axis] + reach - wanted[axis + 1]).value();
    // The runtime leaves the dilation out of this.
    if (isSame) window.padBefore[axis] = (cut - reach + kernel[axis]) / 2;
    window.padAfter[axis] = cut - window.padBefore[axis];
  }
  return n[0].apply(op, operands);
}

Element int8With(double scale, int64_t zeroPoint) { return {DType::Int8, {{scale}, {zeroPoint}}}; }

// Each op has its own idea of what its operand's integers stand for.
Expr takenAs(const Expr& x, const Element& element) {
  if (!x->isQuantized()) unsupported("its input does not come from an int8 op");
  const Quantization& given = *x->element().quantization;
  const Quantization& taken = *element.quantization;
  // FloatToInt8 holds the inverse of its scale.
  const bool isAlike = given.zeroPoints == taken.zeroPoints && std::abs((given.scales[0] / taken.scales[0]) - 1) < 1e-6;
  return isAlike ? x : x.apply(Reinterpret{element});
}

struct Int8Layer {
  Expr x;
  Expr weights;
  Value* bias;
  Element result;
  Clamp steps;  // of the result
};

// The file need not say what the result's integers stand for. Any scale will do for them then.
Int8Layer withIntegerBias(const Reading& n, const fb::Int8Parameters& table) {
  if (n[3]->shape() != Shape{n[1]->dim(0)} || n[2]->shape() != n[3]->shape()) invalid("it lacks a scale or a bias");
  const double inputScale = n[0]->isQuantized() ? n[0]->element().quantization->scales[0] : 1;
  const double resultScale = itemsOf(table.tensor_scales()).size() == 1 ? table.tensor_scales()->Get(0) : inputScale;
  const Expr x = takenAs(n[0], int8With(inputScale, table.zero_point()));
  const Int8Bias layer{n.constant(1), n.reals(3), table.zero_point(), table.output_zero_point()};
  std::vector<double> scales = layer.scales;
  for (double& scale : scales) scale = static_cast<float>(std::max(scale * resultScale / inputScale, smallestScale));
  const Element weights(DType::Int8, {scales});
  return {x,
          {n.b, n.b.constant(layer.weights.relabelled(weights))},
          n.b.constant(layer.plain(n.constant(2)).relabelled(biasElementFor(x->element(), weights))),
          int8With(resultScale, table.output_zero_point()),
          {static_cast<double>(table.min()), static_cast<double>(table.max())}};
}

const fb::TensorScale& gridOf(const Reading& n, const std::vector<TensorId>& tensors) {
  const auto found = tensors.empty() ? n.site.tags->scales.end() : n.site.tags->scales.find(tensors[0]);
  if (found == n.site.tags->scales.end())
    unsupported("it has a float bias, but no scales for its input and its result");
  if (!(std::abs(found->second->zero_point()) <= -INT8_MIN)) invalid("a zero point of its tensors is out of range");
  return *found->second;
}

// This form takes its scales and its bounds from its tensors.
Int8Layer withFloatBias(const Reading& n) {
  if (!n[1]->isQuantized()) unsupported("we read it only with a scale for each output channel, and no offset");
  const fb::TensorScale& given = gridOf(n, n.site.wiring.inputs);
  const fb::TensorScale& result = gridOf(n, n.site.wiring.outputs);
  const Expr x = takenAs(n[0], int8With(given.scale(), std::lround(given.zero_point())));
  const std::optional<Constant> bias = integerBias(n.constant(2), x->element(), n[1]->element());
  return {x,
          n[1],
          bias ? n.b.constant(*bias) : n[2],
          int8With(result.scale(), std::lround(result.zero_point())),
          {result.min(), result.max()}};
}

Expr readInt8Conv(const Reading& n) {
  const fb::Convolution* table = n.site.op->parameter_as_Convolution();
  if (!table || !table->int8()) invalid("it has no int8 parameters");
  const fb::Int8Parameters& int8 = *table->int8();
  if (int8.output_type() != fb::DataType::Int8 || int8.winograd() || (n.has(3) && table->compressed()))
    unsupported("we do not read it with a float result, a Winograd transform or two kinds of scales");
  const Int8Layer layer = n.has(3) ? withIntegerBias(n, int8) : withFloatBias(n);

  const Quantization& grid = *layer.result.quantization;
  const auto real = [&](double step) { return (step - static_cast<double>(grid.zeroPoints[0])) * grid.scales[0]; };
  // The kernel takes either activation for a plain ReLU.
  Clamp range = activationOf(n).isNone() ? Clamp() : Clamp::relu();
  if (range.isNone() && layer.steps.min > -INT8_MAX) range.min = real(layer.steps.min);
  if (layer.steps.max < INT8_MAX) range.max = real(layer.steps.max);
  n.b.quantizedResults = {layer.result};
  return convolved(n, layer.x, layer.weights, layer.bias, range);
}

// One scale, and a factor for each channel that is null if they all have that scale.
std::pair<double, Value*> scalesOf(const Reading& n) {
  const std::vector<double> scales = n.reals("tensor_scales");
  if (scales.empty()) invalid("it has no scale");
  if (std::ranges::count(scales, scales[0]) == std::ssize(scales)) return {scales[0], nullptr};
  const Expr factors(n.b, n.b.constant(Tensor::ofReals(DType::Float32, {std::ssize(scales)}, scales)));
  return {1, factors.alongAxis(channelAxis(n.layout(), n[0]->rank()), n[0]->rank())};
}

Expr readFloatToInt8(const Reading& n) {
  const auto [inverse, factors] = scalesOf(n);
  const int64_t zeroPoint = n.integer("zero_point");
  Expr x = factors ? n[0].binary(Binary::Mul, factors) : n[0];
  const Ints range{n.integer("min"), n.integer("max")};
  // Only our writer sets these scales.
  if (const std::vector<double> meant = n.reals("scales");
      meant.size() == 1 && meant[0] > 0 && inverse == 1 && range == Ints{INT8_MIN, INT8_MAX})
    if (Value* coded = codedBytes(x, zeroPoint, int8With(meant[0], n.integer("output_zero_point"))))
      return {n.b, coded};
  if (range[0] > -INT8_MAX || range[1] < INT8_MAX)
    x = x.clip(
        {static_cast<double>(range[0] - zeroPoint) / inverse, static_cast<double>(range[1] - zeroPoint) / inverse});
  return x.apply(Quantize{int8With(static_cast<float>(1 / inverse), zeroPoint)});
}

Expr readInt8ToFloat(const Reading& n) {
  const auto [scale, factors] = scalesOf(n);
  const Expr reals = takenAs(n[0], int8With(scale, n.integer("zero_point"))).apply(Dequantize());
  return factors ? reals.binary(Binary::Mul, factors) : reals;
}

}  // namespace

std::vector<Respelling> convolutionRespellings() {
  return {{Kind::ConvInt8, onImage<readInt8Conv>},
          {Kind::Convolution, onImage<readConv>},
          {Kind::ConvolutionDepthwise, onImage<readConv>},
          {Kind::Deconvolution, onImage<readConvTranspose>},
          {Kind::DeconvolutionDepthwise, onImage<readConvTranspose>},
          {Kind::DepthwiseConvInt8, onImage<readInt8Conv>},
          {Kind::FloatToInt8, readFloatToInt8},
          {Kind::Int8ToFloat, readInt8ToFloat}};
}

}  // namespace ferry::mnn
