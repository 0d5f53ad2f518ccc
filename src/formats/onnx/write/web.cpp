#include "formats/onnx/write/web.h"

#include "base/text.h"
#include "base/words.h"
#include "ops/convolution.h"
#include "ops/resampling.h"

namespace ferry::onnx {
namespace {

// Of those that we write, as onnxruntime-web 1.31 lists them. Identity is removed when it loads.
constexpr std::string_view listedOps =
    "Abs Acos Acosh Add ArgMax ArgMin Asin Asinh Atan Atanh AveragePool Cast Ceil Clip Concat Conv ConvTranspose Cos "
    "Cosh CumSum DepthToSpace DequantizeLinear Div Einsum Elu Equal Erf Exp Expand Floor Gather GatherElements "
    "GatherND "
    "Gelu Gemm GlobalAveragePool Greater GreaterOrEqual GridSample HardSigmoid HardSwish Identity "
    "InstanceNormalization "
    "LayerNormalization LeakyRelu Less LessOrEqual Log MatMul MaxPool Mul Neg Not Pad Pow Range Reciprocal "
    "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize ScatterND Shape Sigmoid Sin Sinh Slice "
    "Softmax Split Sqrt Squeeze Sub Tan Tanh Tile Transpose Unsqueeze Where com.microsoft.MatMulNBits";

Verdict judgeCalls(const Term& term) {
  const auto* result = std::get_if<CallResult>(&term.content);
  if (!result) return std::nullopt;
  const Call& call = *result->call;
  if (!hasWord(listedOps, call.op)) return Refusal{Limit::Op, text("WebGPU in ONNX Runtime has no ", call.op)};
  const DType dtype = call.inputs.empty() ? term.dtype : call.inputs[call.op == "Where" ? 1 : 0].dtype;
  if (byteSize(dtype) == 8 && !hasWord("Cast Identity Reshape Shape", call.op))
    return Refusal{Limit::ElementType, text("WebGPU in ONNX Runtime has no ", call.op, " for ", dtype),
                   isFloat(dtype) ? DType::Float32 : DType::Int32};
  for (const Term& input : call.inputs)
    if (Verdict refusal = judgeCalls(input)) return refusal;
  return std::nullopt;
}

bool shrinksWithAlignedCorners(const Node& node) {
  const auto* resize = node.as<Resize>();
  return resize && resize->coordinates == Resize::Coordinates::AlignCorners &&
         less(elementCount(resize->shape), elementCount(node.input()->shape())) == 1;
}

}  // namespace

Verdict judgeForWebGpu(const Node& node, const Terms& spelled) {
  if ((node.is<Conv>() || node.is<ConvTranspose>()) && node.input()->rank() > 4)
    return Refusal{.limit = Limit::Rank, .reason = "WebGPU in ONNX Runtime has no 3-D convolution", .maxRank = 4};
  if (shrinksWithAlignedCorners(node))
    return Refusal{Limit::Attribute, "WebGPU in ONNX Runtime cannot shrink an image with its corners aligned"};
  for (const Term& term : spelled)
    if (Verdict refusal = judgeCalls(term)) return refusal;
  return std::nullopt;
}

}  // namespace ferry::onnx
