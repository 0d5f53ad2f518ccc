#include "formats/onnx/write/kernels.h"

#include <array>
#include <map>

#include "base/error.h"
#include "base/words.h"
#include "formats/onnx/opsets.h"

namespace ferry::onnx {
namespace {

using TypeSet = uint16_t;

constexpr TypeSet only(DType dtype) { return 1 << static_cast<int>(dtype); }

constexpr TypeSet f32 = only(DType::Float32);
// ONNX Runtime runs float16 in the float32 kernels.
constexpr TypeSet floats = f32 | only(DType::Float16);
constexpr TypeSet reals = floats | only(DType::Float64);
constexpr TypeSet i8 = only(DType::Int8);
constexpr TypeSet i16 = only(DType::Int16);
constexpr TypeSet i32 = only(DType::Int32);
constexpr TypeSet u8 = only(DType::UInt8);
constexpr TypeSet u16 = only(DType::UInt16);
constexpr TypeSet bytes = i8 | u8;
constexpr TypeSet wide = i32 | only(DType::Int64);
constexpr TypeSet wideUnsigned = only(DType::UInt32) | only(DType::UInt64);
constexpr TypeSet integers = bytes | i16 | u16 | wide | wideUnsigned;
constexpr TypeSet numbers = reals | integers;
constexpr TypeSet bools = only(DType::Bool);
constexpr TypeSet any = numbers | bools | only(DType::BFloat16) | only(DType::Other);

struct Kernels {
  int64_t since;
  TypeSet types;
  std::string_view ops;
  int64_t until = newestOpset;
};

// A later row for an op adds types.
constexpr std::array table{
    Kernels{13, any,
            "Cast Concat Gather GatherElements GatherND Identity If Loop Reshape ScatterElements ScatterND "
            "SequenceConstruct SequenceEmpty Shape Slice Split Squeeze Transpose Unsqueeze"},
    Kernels{13, numbers | bools, "Equal Expand Tile"},
    Kernels{13, numbers, "Abs Greater GreaterOrEqual Less LessOrEqual Mod Sign"},
    Kernels{13, reals,
            "Ceil Cos Exp Floor Gemm IsNaN Log LogSoftmax Reciprocal Relu Round Sigmoid Sin Softmax Sqrt Tanh"},
    Kernels{13, floats,
            "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cosh Elu Erf GRU GlobalAveragePool "
            "HardSigmoid InstanceNormalization LRN LSTM LeakyRelu PRelu RNN Sinh Softplus Tan"},
    Kernels{13, f32, "NonMaxSuppression com.microsoft.MatMulNBits"},
    Kernels{13, floats, "RandomUniform RandomUniformLike RoiAlign", 21},
    Kernels{13, reals | wide | wideUnsigned, "Add Div MatMul Mul Sub"},
    Kernels{14, numbers, "Add Div Mul Sub"},
    Kernels{13, reals | wide, "Einsum Pow ReduceMean ReduceProd ReduceSum"},
    Kernels{13, f32 | only(DType::Float64) | wide, "CumSum Range"},
    Kernels{13, reals | wide | bytes, "ArgMax ArgMin ReduceMax ReduceMin TopK Where"},
    Kernels{13, reals | wide | wideUnsigned | bytes, "Clip Max Min"},
    Kernels{13, reals | wide | wideUnsigned | bytes | bools, "Pad"},
    Kernels{13, reals | wide | i8 | i16, "Neg"},
    Kernels{13, reals | bytes, "DepthToSpace MaxPool SpaceToDepth"},
    Kernels{13, reals | wide | bools, "SplitToSequence"},
    Kernels{13, floats | bytes | i32, "Resize"},
    Kernels{13, bools, "And NonZero Not Or Xor"},
    Kernels{13, u8 | u16 | wideUnsigned, "BitShift"},
    Kernels{13, bytes | i32, "DequantizeLinear", 27},
    Kernels{13, bytes, "QuantizeLinear", 27},
    Kernels{14, floats, "HardSwish"},
    Kernels{15, any, "Optional", 27},
    Kernels{16, floats, "GridSample"},
    Kernels{17, reals, "LayerNormalization"},
    Kernels{18, integers, "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor"},
    Kernels{18, floats, "Mish"},
    Kernels{19, reals, "DeformConv"},
    Kernels{20, floats, "Gelu"},
    Kernels{21, i16 | u16, "DequantizeLinear QuantizeLinear"},
    Kernels{23, reals, "RMSNormalization"},
    Kernels{23, f32, "Attention"},
    Kernels{26, numbers, "BitCast"},
};

const std::multimap<std::string, const Kernels*, std::less<>>& rowsByOp() {
  static const auto rows = [] {
    std::multimap<std::string, const Kernels*, std::less<>> byOp;
    for (const Kernels& row : table)
      for (std::string& op : splitAt(' ', row.ops)) byOp.emplace(std::move(op), &row);
    return byOp;
  }();
  return rows;
}

// The type that chooses the kernel.
DType kernelType(const Call& call) {
  if (call.op == "QuantizeLinear") return call.inputs[2].dtype;
  return call.inputs.empty() ? DType::Float32 : call.inputs[call.op == "Where" ? 1 : 0].dtype;
}

Verdict checkKernel(const Call& call, int64_t opset) {
  TypeSet types = 0;
  const auto [first, end] = rowsByOp().equal_range(call.op);
  ensure(first != end, "the ONNX writer has no kernels listed for ", call.op);
  for (auto row = first; row != end; ++row) types |= row->second->since <= opset ? row->second->types : 0;
  if (opset > first->second->until)
    return Refusal{Limit::Op,
                   message("ONNX Runtime runs ", call.op, " only up to ", option("opset", text(first->second->until)))};
  if (types == 0) return needsOpset(first->second->since, Limit::Op);
  const DType dtype = kernelType(call);
  if ((types & only(dtype)) != 0) return std::nullopt;
  const DType nearest = dtype == DType::UInt32 || dtype == DType::UInt64 ? DType::Int64 : DType::Int32;
  return Refusal{Limit::ElementType, text("ONNX Runtime has no ", dtype, " kernel for ", call.op),
                 !isFloat(dtype) && (types & only(nearest)) != 0 ? nearest : DType::Float32};
}

}  // namespace

Verdict checkKernels(const Term& term, int64_t opset) {
  const auto* result = std::get_if<CallResult>(&term.content);
  if (!result) return std::nullopt;
  for (const Term& input : result->call->inputs)
    if (Verdict refusal = checkKernels(input, opset)) return refusal;
  return checkKernel(*result->call, opset);
}

std::vector<std::string> writtenOps() {
  std::vector<std::string> names;
  for (const auto& [name, row] : rowsByOp())
    if (names.empty() || names.back() != name) names.emplace_back(name);
  return names;
}

}  // namespace ferry::onnx
