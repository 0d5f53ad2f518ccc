// Spellings of convolutions and matrix products.
#include "formats/tflite/write/spelling.h"
#include "ir/block_weights.h"
#include "ir/kernel.h"
#include "ops/convolution.h"
#include "ops/linear.h"
#include "rewrite/staging.h"

namespace ferry::tflite {
namespace {

const Value* biasOf(const Node& node) { return node.inputs().size() > 2 ? node.input(2) : nullptr; }

bool hasOneScale(const Element& element) {
  return element.isPerTensor() && (element.dtype != DType::Int16 || element.quantization->zeroPoints[0] == 0);
}

// The mixes of types that the operator is defined for.
bool hasKernelTypes(const Node& node) {
  if (!touchesQuantized(node)) return true;
  const Element& x = node.input(0)->element();
  const Element& weights = node.input(1)->element();
  const Element& y = node.output()->element();
  const Value* bias = biasOf(node);
  if (!weights.isQuantized()) return false;
  const Quantization& parameters = *weights.quantization;
  const bool isProduct = node.is<MatMul>();
  const bool isSymmetric = weights.dtype == DType::Int8 && allEqual(parameters.zeroPoints, 0) &&
                           (!parameters.isPerAxis() || (parameters.axis == 0 && !isProduct));
  if (!x.isQuantized())
    return isSymmetric && !node.is<ConvTranspose>() && node.input(1)->constant() && !y.isQuantized() &&
           !(bias && bias->isQuantized());
  if (!hasOneScale(x) || !hasOneScale(y) || y.quantization->bits != 0 || x.dtype != y.dtype ||
      (bias && !bias->constant()))
    return false;
  if (isProduct || x.dtype == DType::UInt8) return hasOneScale(weights) && weights.dtype == x.dtype;
  return isSymmetric;
}

Element biasElementOf(const Node& node) {
  const Element& x = node.input()->element();
  if (!x.isQuantized()) return DType::Float32;
  const Value* bias = biasOf(node);
  const DType dtype = x.dtype != DType::Int16 || (bias && bias->dtype() == DType::Int32) ? DType::Int32 : DType::Int64;
  return biasElement(x, node.input(1)->element(), bias && bias->dtype() == dtype ? bias->element() : dtype);
}

// Convolution kernels need one, even if it is zero.
Term* biasFor(Speller& out, const Node& node) {
  const Value* bias = biasOf(node);
  if (bias && !node.input()->isQuantized()) return out.of(bias);
  const Element element = biasElementOf(node);
  if (bias)
    return bias->element() == element ? out.of(bias) : out.constant(bias->constant()->converted(element), bias->name);
  const Constant zeros = Constant::splat(Tensor::zeros(element.dtype, {}), {node.input(1)->dim(0).value()});
  return out.constant(zeros.relabelled(element));
}

// With 16-bit inputs the kernels expect a 64-bit bias, unless the options say otherwise.
Attribute biasTypeOf(const Node& node) {
  const bool isNarrow =
      node.input()->dtype() == DType::Int16 && node.input()->isQuantized() && biasElementOf(node).dtype == DType::Int32;
  return {"quantized_bias_type", isNarrow ? TensorType::INT32 : TensorType::FLOAT32};
}

Refusal lacksTypes(const Node& node) {
  return lacks(Limit::Quantization, text(node.op().label(), " for these quantized types"));
}

Attributes stridesOf(const Window& window, schema::Padding padding) {
  Attributes attributes{
      {"padding", padding}, {"stride_h", window.strides.end()[-2]}, {"stride_w", window.strides.back()}};
  if (window.strides.size() == 3) attributes.emplace_back("stride_d", window.strides[0]);
  return attributes;
}

Spelled conv(Speller& out, const Node& node) {
  const Conv& op = *node.as<Conv>();
  if (Verdict refusal = checkImage(op.layout, node, 3)) return *refusal;
  const Value* filters = node.input(1);
  const std::optional<schema::Padding> padding = paddingOf(op.window, kernelOf(filters->type()), node);
  if (!padding) return lacks(Limit::Padding, "such padding");
  const bool isVolume = node.input()->rank() == 5;
  if (isVolume && op.groups > 1) return lacks(Limit::Groups, "CONV_3D with groups");
  if (isVolume ? touchesQuantized(node) : !hasKernelTypes(node)) return lacksTypes(node);

  Attributes attributes = stridesOf(op.window, *padding);
  attributes.emplace_back("dilation_h_factor", op.window.dilations.end()[-2]);
  attributes.emplace_back("dilation_w_factor", op.window.dilations.back());
  const auto convolve = [&](std::string_view name, const Ints& order, const Attribute& own) {
    attributes.push_back(own);
    return withFusedActivation(out, node, name, {out.input(), weights(out, filters, order), biasFor(out, node)},
                               std::move(attributes));
  };
  if (isVolume) return convolve("CONV_3D", {1, 2, 3, 4, 0}, {"dilation_d_factor", op.window.dilations[0]});
  if ((op.groups > 1 || op.wasDepthwise) && filters->dim(-1) == 1)
    return convolve("DEPTHWISE_CONV_2D", {3, 1, 2, 0}, {"depth_multiplier", filters->dim(0).value() / op.groups});
  return convolve("CONV_2D", {}, biasTypeOf(node));
}

// The kernel pads as the forward convolution from the result's size would, and that must give the input's size.
std::optional<schema::Padding> transposedPaddingOf(const Node& node) {
  const Window& window = node.as<ConvTranspose>()->window;
  const Ints kernel = kernelOf(node.input(1)->type());
  bool isValid = true;
  bool isSame = true;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t before = window.padBefore[axis];
    const int64_t total = before + window.padAfter[axis];
    const int64_t stride = window.strides[axis];
    isValid &= before == 0 && total <= 0 && total > -stride;
    isSame &= total >= 0 && before == total / 2 && kernel[axis] > total && kernel[axis] - total <= stride;
  }
  if (isValid) return schema::Padding::VALID;
  return isSame ? std::optional(schema::Padding::SAME) : std::nullopt;
}

Spelled convTranspose(Speller& out, const Node& node) {
  const ConvTranspose& op = *node.as<ConvTranspose>();
  if (Verdict refusal = checkImage(op.layout, node, 3)) return *refusal;
  if (op.groups > 1) return lacks(Limit::Groups, "transposed convolution with groups");
  if (op.window.isDilated()) return lacks(Limit::Dilation, "transposed convolution with dilation");
  const std::optional<schema::Padding> padding = transposedPaddingOf(node);
  if (!padding) return lacks(Limit::Padding, "such padding");
  const bool isVolume = node.input()->rank() == 5;
  if (isVolume ? touchesQuantized(node) : !hasKernelTypes(node)) return lacksTypes(node);

  // Inferred afresh, since the result's type abbreviates long formulas.
  Terms inputs{out.sizes(inferResults(node.op(), typesOf(node.inputs()))[0].shape()),
               isVolume ? weights(out, node.input(1), {1, 2, 3, 0, 4}) : out.input(1), out.input()};
  if (biasOf(node)) inputs.push_back(biasFor(out, node));
  Attributes attributes = stridesOf(op.window, *padding);
  if (!isVolume) attributes.push_back(biasTypeOf(node));
  return withFusedActivation(out, node, isVolume ? "CONV_3D_TRANSPOSE" : "TRANSPOSE_CONV", inputs, attributes);
}

Spelled dense(Speller& out, const Node& node) {
  if (!hasKernelTypes(node)) return lacksTypes(node);
  Term* steps = stepsOfBlocks(out, node.input(1));
  if (steps && !steps->blocks->roundsInputs) steps = nullptr;
  Term* matrix = steps ? steps : weights(out, node.input(1));
  return withFusedActivation(
      out, node, "FULLY_CONNECTED", {out.input(), matrix, biasOf(node) ? biasFor(out, node) : nullptr},
      {{"keep_num_dims", node.input()->rank() != 2},
       steps ? Attribute{"asymmetric_quantize_inputs", true} : inputQuantization(out, node.input(0), node.input(1)),
       biasTypeOf(node)});
}

Spelled matMul(Speller& out, const Node& node) {
  const MatMul& op = *node.as<MatMul>();
  if (!hasKernelTypes(node)) return lacksTypes(node);
  return out.call(
      "BATCH_MATMUL", out.inputs(),
      {{"adj_x", op.transposeA}, {"adj_y", op.transposeB}, inputQuantization(out, node.input(0), node.input(1))});
}

}  // namespace

std::vector<Spelling> weightedSpellings() {
  return {{&kindOf<Conv>, conv},
          {&kindOf<ConvTranspose>, convTranspose},
          {&kindOf<Dense>, dense},
          {&kindOf<MatMul>, matMul}};
}

}  // namespace ferry::tflite
