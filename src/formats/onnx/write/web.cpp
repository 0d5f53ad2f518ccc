// ONNX Runtime Web's WebGPU backend.
#include <array>

#include "base/words.h"
#include "formats/onnx/write/runtimes.h"
#include "ops/resampling.h"

namespace ferry::onnx {
namespace {

// Of those that we write. Identity is removed when it loads.
constexpr auto kernels = std::to_array<Kernel>({
    {"Abs Acos Acosh Add ArgMax ArgMin Asin Asinh Atan Atanh AveragePool Cast Ceil Clip Concat Conv ConvTranspose "
     "Cos Cosh CumSum DepthToSpace DequantizeLinear Div Einsum Elu Equal Erf Exp Expand Floor Gather GatherElements "
     "GatherND Gelu Gemm GlobalAveragePool Greater GreaterOrEqual GridSample HardSigmoid HardSwish Identity If "
     "InstanceNormalization LayerNormalization LeakyRelu Less LessOrEqual Log MatMul MaxPool Mul Neg Not Pad Pow "
     "Range Reciprocal ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize ScatterND Shape "
     "Sigmoid Sin Sinh Slice Softmax Split Sqrt Squeeze Sub Tan Tanh Tile Transpose Unsqueeze Where "
     "com.microsoft.MatMulNBits",
     anyType},
});

// Sizes are computed on the CPU by design.
template <bool IsFloat>
bool takes64Bits(const Call& call) {
  const DType dtype = call.input(call.op == "Where" ? 1 : 0).dtype();
  return byteSize(dtype) == 8 && isFloat(dtype) == IsFloat && !call.computesSizes &&
         !hasWord("Cast Identity Reshape Shape", call.op);
}

bool shrinksWithAlignedCorners(const Call& call) {
  const Resize& resize = *call.spells<Resize>();
  return resize.coordinates == Resize::Coordinates::AlignCorners &&
         less(elementCount(resize.shape), elementCount(call.input().shape())) == 1;
}

constexpr std::string_view listed = "js/web/docs/webgpu-operators.md of release 1.31";

constexpr auto quirks = std::to_array<Quirk>({
    {"*", takes64Bits<true>, {Limit::ElementType, DType::Float32}, "has no float64", listed},
    {"*", takes64Bits<false>, {Limit::ElementType, DType::Int32}, "has no 64-bit integers", listed},
    {"Conv ConvTranspose", [](const Call& call) { return call.input().rank() > 4; }, ranksFrom(0, 4), "has no 3-D form",
     listed},
    {"Resize", shrinksWithAlignedCorners, Limit::Attribute, "cannot shrink an image with its corners aligned", listed},
});

}  // namespace

const Runtime webGpu{.name = "WebGPU in ONNX Runtime",
                     .severity = Severity::Device,
                     .kernels = kernels,
                     .quirks = quirks,
                     .takesKept = takesAny};

}  // namespace ferry::onnx
