// Spellings of convolutions and matrix products.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/tflite/write/spelling.h"
#include "ir/kernel.h"
#include "ops/blockwise.h"
#include "ops/convolution.h"
#include "ops/linear.h"
#include "rewrite/staging.h"

namespace ferry::tflite {
namespace {

using enum Code;

const Value* biasOf(const Node& node) { return node.inputs().size() > 2 ? node.input(2) : nullptr; }

// Floats in and out, with weights that the kernel multiplies as integers.
bool isDynamicRange(const Node& node) { return !node.input(0)->isQuantized() && node.input(1)->isQuantized(); }

bool hasOneScale(const Element& element) {
  return element.isPerTensor() && (element.dtype != DType::Int16 || element.quantization->zeroPoints[0] == 0);
}

bool hasKernelTypes(Code code, const Node& node) {
  if (!touchesQuantized(node)) return true;
  const Element& x = node.input(0)->element();
  const Element& weights = node.input(1)->element();
  const Element& y = node.output()->element();
  const Value* bias = biasOf(node);
  if (!weights.isQuantized()) return false;
  const Quantization& parameters = *weights.quantization;
  const bool isProduct = code == BATCH_MATMUL;
  const bool isSymmetric = weights.dtype == DType::Int8 && allEqual(parameters.zeroPoints, 0) &&
                           (!parameters.isPerAxis() || (parameters.axis == 0 && !isProduct));
  if (!x.isQuantized())
    return isSymmetric && code != TRANSPOSE_CONV && node.input(1)->constant() && !y.isQuantized() &&
           !(bias && bias->isQuantized());
  if (!hasOneScale(x) || !hasOneScale(y) || y.quantization->bits != 0 || x.dtype != y.dtype ||
      (bias && !bias->constant()))
    return false;
  if (isProduct || x.dtype == DType::UInt8) return hasOneScale(weights) && weights.dtype == x.dtype;
  return isSymmetric;
}

Choice withKernelTypes(Code code, const Node& node) {
  if (!hasKernelTypes(code, node)) return lacks(Limit::Quantization, text(nameOf(code), " for these quantized types"));
  return code == BATCH_MATMUL ? code : withFusedActivation(code, node);
}

Element biasElementOf(const Node& node) {
  const Element& x = node.input()->element();
  if (!x.isQuantized()) return DType::Float32;
  const Value* bias = biasOf(node);
  const DType dtype = x.dtype != DType::Int16 || (bias && bias->dtype() == DType::Int32) ? DType::Int32 : DType::Int64;
  return biasElement(x, node.input(1)->element(), bias && bias->dtype() == dtype ? bias->element() : dtype);
}

// Convolution kernels need one, even if it is zero.
Operand biasOperand(SubgraphWriter& out, const Node& node) {
  const Element element = biasElementOf(node);
  const Value* bias = biasOf(node);
  if (!bias) return out.constant(Tensor::zeros(element, {node.input(1)->dim(0).value()}));
  if (bias->element() == element) return bias;
  return out.constant(bias->constant()->converted(element), out.nameFor(*bias));
}

// With 16-bit inputs the kernels expect a 64-bit bias, unless the options say otherwise.
TensorType narrowBiasType(const Node& node) {
  const bool isNarrow = node.input()->dtype() == DType::Int16 && biasElementOf(node).dtype == DType::Int32;
  return isNarrow ? TensorType::INT32 : TensorType::FLOAT32;
}

bool isDepthwise(const Node& node) { return node.as<Conv>()->groups > 1 && node.input(1)->dim(-1) == 1; }

Choice chooseConv(const Node& node) {
  const Conv& op = *node.as<Conv>();
  if (Verdict refusal = judgeImage(op.layout, node, 3)) return std::unexpected(*refusal);
  const Ints kernel = kernelOf(node.input(1)->type());
  if (!paddingOf(op.window, kernel, node)) return lacks(Limit::Padding, "such padding");
  if (kernel.size() == 3) {
    if (op.groups > 1) return lacks(Limit::Groups, "CONV_3D with groups");
    if (touchesQuantized(node)) return lacks(Limit::Quantization, "quantized CONV_3D");
    return withFusedActivation(CONV_3D, node);
  }
  if (isDynamicRange(node) && op.groups > 1 && !isDepthwise(node))
    return lacks(Limit::Quantization, "such grouped CONV_2D");
  return withKernelTypes(isDepthwise(node) ? DEPTHWISE_CONV_2D : CONV_2D, node);
}

Options options3D(SubgraphWriter& out, schema::Padding padding, const Window& window, const Node& node) {
  const Ints& strides = window.strides;
  const Ints& dilations = window.dilations;
  return schema::CreateConv3DOptions(out.builder, padding, narrow(strides[0]), narrow(strides[2]), narrow(strides[1]),
                                     fusedActivationOf(node), narrow(dilations[0]), narrow(dilations[2]),
                                     narrow(dilations[1]));
}

// With one input channel the two operators compute the same, but their integer kernels need not round alike.
bool wasDepthwise(const SubgraphWriter& out, const Node& node) {
  const auto isSo = [&](uint32_t source) { return out.file.model.sourceNodes[source].op == nameOf(DEPTHWISE_CONV_2D); };
  return node.input(1)->dim(-1) == 1 && std::ranges::any_of(node.origin, isSo);
}

void emitConv(SubgraphWriter& out, Code code, const Node& node) {
  const Conv& op = *node.as<Conv>();
  const Window& window = op.window;
  const Value* weights = node.input(1);
  const schema::Padding padding = *paddingOf(window, kernelOf(weights->type()), node);
  if (code == CONV_3D)
    return out.add(code, {node.input(), out.weights(weights, {1, 2, 3, 4, 0}), biasOperand(out, node)},
                   options3D(out, padding, window, node));
  const int32_t strideY = narrow(window.strides[0]);
  const int32_t strideX = narrow(window.strides[1]);
  const int32_t dilationY = narrow(window.dilations[0]);
  const int32_t dilationX = narrow(window.dilations[1]);
  if (code == DEPTHWISE_CONV_2D || wasDepthwise(out, node)) {
    const int32_t multiplier = narrow(weights->dim(0).value() / op.groups);
    return out.add(DEPTHWISE_CONV_2D, {node.input(), out.weights(weights, {3, 1, 2, 0}), biasOperand(out, node)},
                   {schema::CreateDepthwiseConv2DOptions(out.builder, padding, strideX, strideY, multiplier,
                                                         fusedActivationOf(node), dilationX, dilationY),
                    versionIf(window.isDilated(), 2)});
  }
  const TensorType biasType = narrowBiasType(node);
  out.add(code, {node.input(), out.weights(weights), biasOperand(out, node)},
          {schema::CreateConv2DOptions(out.builder, padding, strideX, strideY, fusedActivationOf(node), dilationX,
                                       dilationY, biasType),
           biasType == TensorType::INT32 ? 8 : versionIf(op.groups > 1, 6)});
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

Choice chooseConvTranspose(const Node& node) {
  const ConvTranspose& op = *node.as<ConvTranspose>();
  if (Verdict refusal = judgeImage(op.layout, node, 3)) return std::unexpected(*refusal);
  if (op.groups > 1) return lacks(Limit::Groups, "transposed convolution with groups");
  if (op.window.isDilated()) return lacks(Limit::Dilation, "transposed convolution with dilation");
  if (!transposedPaddingOf(node)) return lacks(Limit::Padding, "such padding");
  if (node.input()->rank() == 4) return withKernelTypes(TRANSPOSE_CONV, node);
  if (touchesQuantized(node)) return lacks(Limit::Quantization, "quantized CONV_3D_TRANSPOSE");
  return withFusedActivation(CONV_3D_TRANSPOSE, node);
}

void emitConvTranspose(SubgraphWriter& out, Code code, const Node& node) {
  const Window& window = node.as<ConvTranspose>()->window;
  const schema::Padding padding = *transposedPaddingOf(node);
  const Operand weights = code == TRANSPOSE_CONV ? Operand(node.input(1)) : out.weights(node.input(1), {1, 2, 3, 0, 4});
  OperandList inputs{out.ints(inferResults(node.op(), typesOf(node.inputs()))[0].shape()), weights, node.input()};
  if (biasOf(node)) inputs.push_back(biasOperand(out, node));
  if (code == CONV_3D_TRANSPOSE) return out.add(code, inputs, options3D(out, padding, window, node));
  const schema::Activation activation = fusedActivationOf(node);
  const TensorType biasType = narrowBiasType(node);
  out.add(code, inputs,
          {schema::CreateTransposeConvOptions(out.builder, padding, narrow(window.strides[1]),
                                              narrow(window.strides[0]), activation, biasType),
           biasType == TensorType::INT32 ? 5 : versionIf(activation != schema::Activation::NONE, 4)});
}

Choice chooseDense(const Node& node) { return withKernelTypes(FULLY_CONNECTED, node); }

void emitDense(SubgraphWriter& out, Code code, const Node& node) {
  const bool keepsAxes = node.input()->rank() != 2;
  const bool isAsymmetric = out.quantizesAsymmetrically(node.input(0), node.input(1));
  const TensorType biasType = narrowBiasType(node);
  const int version =
      std::max({versionIf(keepsAxes, 5), versionIf(isAsymmetric, 9), versionIf(biasType == TensorType::INT32, 11)});
  out.add(
      code, {node.input(), out.weights(node.input(1)), biasOf(node) ? biasOperand(out, node) : TensorIndex::Absent},
      {schema::CreateFullyConnectedOptions(out.builder, fusedActivationOf(node), 0, keepsAxes, isAsymmetric, biasType),
       version});
}

Choice chooseBlockDense(const Node& node) {
  if (node.input(1)->constant() && node.input(2)->constant()) return FULLY_CONNECTED;
  return lacks(Limit::Op, "FULLY_CONNECTED with blocks that are computed");
}

void emitBlockDense(SubgraphWriter& out, Code code, const Node& node) {
  const Constant& steps = *node.input(1)->constant();
  const Constant& scales = *node.input(2)->constant();
  const auto blocks =
      schema::CreateBlockwiseQuantization(out.builder, static_cast<int32_t>(out.constant(scales, "scales")),
                                          /*zero_points=*/-1, narrow(steps.count() / scales.count()));
  const TensorIndex weights =
      out.temporary(steps.type(), {.type = TensorType::INT4, .buffer = out.file.buffer(steps, true), .blocks = blocks},
                    out.nameFor(*node.input(1)));
  const Value* bias = node.inputs().size() > 3 ? node.input(3) : nullptr;
  constexpr int firstVersionWithBlocks = 12;
  out.add(code, {node.input(), weights, bias},
          {schema::CreateFullyConnectedOptions(out.builder, schema::Activation::NONE, 0, node.input()->rank() != 2,
                                               /*asymmetric_quantize_inputs=*/true),
           firstVersionWithBlocks});
}

Choice chooseMatMul(const Node& node) {
  // XNNPACK leaves such a product to the far slower builtin kernel.
  if (node.as<MatMul>()->transposeA && !touchesQuantized(node))
    return lacks(Limit::Attribute, "fast BATCH_MATMUL with adj_x");
  return withKernelTypes(BATCH_MATMUL, node);
}

void emitMatMul(SubgraphWriter& out, Code code, const Node& node) {
  const MatMul& op = *node.as<MatMul>();
  const bool isAsymmetric = out.quantizesAsymmetrically(node.input(0), node.input(1));
  OperandList factors = operandsOf(node.inputs());
  // onert refuses a constant factor, but takes a copy of one.
  for (Operand& factor : factors)
    if (const Constant* known = factor.value->constant(); known && out.file.isForOnert && !touchesQuantized(node))
      factor = out.compute(known->type(), RESHAPE, {factor, out.ints(known->shape())});
  out.add(code, factors,
          {schema::CreateBatchMatMulOptions(out.builder, op.transposeA, op.transposeB, isAsymmetric),
           versionIf(isAsymmetric, 4)});
}

constexpr auto spellings = std::to_array<Spelling>({
    {&kindOf<Conv>, chooseConv, emitConv},
    {&kindOf<ConvTranspose>, chooseConvTranspose, emitConvTranspose},
    {&kindOf<Dense>, chooseDense, emitDense},
    {&kindOf<BlockDense>, chooseBlockDense, emitBlockDense},
    {&kindOf<MatMul>, chooseMatMul, emitMatMul},
});

}  // namespace

std::span<const Spelling> weightedSpellings() { return spellings; }

}  // namespace ferry::tflite
