// The CPU kernels of ONNX Runtime.
#include <algorithm>
#include <array>

#include "formats/onnx/write/runtimes.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/normalization.h"

namespace ferry::onnx {
namespace {

// It runs float16 in the float32 kernels. Quantized integers only reach the ops that move them.
constexpr TypeSet floats = f32 | f16;
constexpr TypeSet reals = floats | f64;
constexpr TypeSet bytes = i8 | u8;
constexpr TypeSet shorts = i16 | u16;
constexpr TypeSet quantizedBytes = q8 | qu8;
constexpr TypeSet quantizedShorts = q16 | qu16;
constexpr TypeSet wide = i32 | i64;
constexpr TypeSet wideUnsigned = u32 | u64;
constexpr TypeSet integers = bytes | shorts | wide | wideUnsigned;
constexpr TypeSet numbers = reals | integers;

constexpr auto kernels = std::to_array<Kernel>({
    {"Cast Concat Gather GatherElements GatherND Identity If Loop Reshape ScatterElements ScatterND "
     "SequenceConstruct SequenceEmpty Shape Slice Split Squeeze Transpose Unsqueeze",
     anyType},
    {"Equal", numbers | boolean},
    {"Expand Tile", numbers | boolean | quantizedBytes | quantizedShorts},
    {"Abs Greater GreaterOrEqual Less LessOrEqual Mod Sign", numbers},
    {"Ceil Cos Exp Floor Gemm IsNaN Log LogSoftmax Reciprocal Relu Round Sigmoid Sin Softmax Sqrt Tanh", reals},
    {"Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cosh Elu Erf GRU "
     "HardSigmoid InstanceNormalization LRN LSTM LeakyRelu PRelu RNN Sinh Softplus Tan",
     floats},
    {"GlobalAveragePool NonMaxSuppression com.microsoft.MatMulNBits", f32},
    {"MatMulInteger com.microsoft.GatherBlockQuantized", u8},
    {.ops = "DynamicQuantizeLinear", .types = f32, .until = 27},
    {.ops = "RandomUniform RandomUniformLike", .types = f32, .until = 21},
    {.ops = "RoiAlign", .types = floats, .until = 21},
    {"Add Div MatMul Mul Sub", reals | wide | wideUnsigned},
    {.ops = "Add Div Mul Sub", .types = numbers, .since = 14},
    {"Einsum Pow ReduceMean ReduceProd ReduceSum", reals | wide},
    {"CumSum", f32 | f64 | wide},
    {"Range", i64},
    {.ops = "Where", .types = reals | wide | bytes | quantizedBytes, .subject = 1},
    {"ArgMax ArgMin ReduceMax ReduceMin TopK", reals | wide | bytes},
    {"Clip Max Min", reals | wide | wideUnsigned | bytes},
    {"Pad", reals | wide | wideUnsigned | bytes | quantizedBytes | boolean},
    {"Neg", reals | wide | i8 | i16},
    {"MaxPool", reals | bytes},
    {"DepthToSpace SpaceToDepth", reals | bytes | quantizedBytes},
    {"SplitToSequence", reals | wide | boolean},
    {"Resize", floats | bytes | i32},
    {"And NonZero Not Or Xor", boolean},
    {"BitShift", u8 | u16 | wideUnsigned},
    {.ops = "DequantizeLinear", .types = bytes | quantizedBytes | i32 | q32, .until = 27},
    {.ops = "QuantizeLinear", .types = bytes, .subject = 2, .until = 27},
    {.ops = "HardSwish", .types = floats, .since = 14},
    {.ops = "Optional", .types = anyType, .since = 15, .until = 27},
    {.ops = "GridSample", .types = floats, .since = 16},
    {.ops = "LayerNormalization", .types = reals, .since = 17},
    {.ops = "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor", .types = integers, .since = 18},
    {.ops = "Mish", .types = floats, .since = 18},
    {.ops = "DeformConv", .types = reals, .since = 19},
    {.ops = "Gelu", .types = floats, .since = 20},
    {.ops = "DequantizeLinear", .types = shorts | quantizedShorts, .since = 21},
    {.ops = "QuantizeLinear", .types = shorts, .since = 21},
    {.ops = "RMSNormalization", .types = reals, .since = 23},
    {.ops = "Attention", .types = f32, .since = 23},
    {.ops = "BitCast", .types = numbers & ~bytes, .since = 26},
});

bool combinesHalves(const Call& call) {
  return isFloat(call.input().dtype()) && byteSize(call.input().dtype()) == 2 && !call.node->op().traits().onlyMoves;
}

bool undoesWidening(const Call& call) {
  const Term& widened = call.input();
  if (!widened.isMadeBy("Cast") || widened.maker->input().dtype() != call.output().dtype()) return false;
  const DType narrow = call.output().dtype();
  return byteSize(widened.dtype()) > byteSize(narrow) && lowestOf(widened.dtype()) <= lowestOf(narrow) &&
         (isFloat(widened.dtype()) || !isFloat(narrow));
}

Terms asBeforeWidening(Speller& out, const Call& call) { return {out.call("Identity", call.input().maker->inputs)}; }

bool hasFloatWeightsAmongIntegers(const Call& call) {
  const auto isQuantize = [](const Use& use) { return use.node && use.node->is<Quantize>(); };
  return call.input().isMadeBy("DequantizeLinear") && call.input(1).constant() &&
         std::ranges::any_of(call.node->output()->uses(), isQuantize);
}

// The maximum of one operand is a copy that the optimiser does not see through.
Terms onOpaqueCopy(Speller& out, const Call& call) {
  return withFirst(out, call, out.call(call.input().type, "Max", {call.inputs[0]}));
}

// Every tensor has one name, and a block's results are made within it.
bool needsCopy(const Call& end) {
  const Term& term = end.input();
  if (term.isEnd) return end.name.empty() || term.name != end.name;
  return !term.maker || term.maker->depth < end.depth;
}

Terms copied(Speller& out, const Call& end) {
  Term& term = end.input();
  const bool isListedTwice = !end.name.empty() && term.substitute && term.substitute->name == end.name;
  if (!isListedTwice) term.substitute = out.call(term.type, "Identity", end.inputs);
  return {term.substitute};
}

constexpr std::string_view ran = "run in ONNX Runtime 1.32";

constexpr auto quirks = std::to_array<Quirk>({
    {"Pad", mirrorsTooFar, Limit::Attribute, "reflects an axis only once", ran},
    {"ScatterND ScatterElements", combinesHalves, Limit::ElementType, "does not combine updates of 16 bits", ran},
    {"Cast", undoesWidening, asBeforeWidening, "is removed, even if a subgraph reads its result", ran},
    {"Conv ConvTranspose Gemm", hasFloatWeightsAmongIntegers, onOpaqueCopy, "has its float weights rounded to int8",
     "weight_bias_quantization.cc"},
    {"output result", needsCopy, copied, "takes each from a node of its own", "onnx/checker.cc"},
});

// On x86 processors without VNNI, the integer kernels add pairs of products with an int8 second factor in 16
// bits. The depthwise kernel does not.
bool wouldSaturate(const Call& call) {
  const Value* factor = call.spells<Dequantize>() ? call.node->input() : nullptr;
  if (!factor || factor->dtype() != DType::Int8 || factor->element().quantization->bits != 0) return false;
  return std::ranges::any_of(call.node->output()->uses(), [&](const Use& use) {
    if (!use.node || use.slot != 1 || !isDequantizedAtRunTime(use.node->input())) return false;
    const Conv* conv = use.node->as<Conv>();
    const bool isDepthwise = conv && factor->dim(-1) == 1 && conv->groups == factor->dim(0);
    return conv ? !isDepthwise : use.node->is<Dense>() || use.node->is<MatMul>();
  });
}

bool takesComputedInt8(const Call& call) {
  return call.spells<Dequantize>() && call.input().dtype() == DType::Int8 && !call.input().constant();
}

constexpr auto int8Quirks = std::to_array<Quirk>({
    {"DequantizeLinear",
     wouldSaturate,
     {Limit::Quantization, DType::UInt8},
     "of an int8 factor feeds a kernel that saturates",
     ran},
    {"DequantizeLinear",
     takesComputedInt8,
     {Limit::Quantization, DType::UInt8},
     "of int8 is moved past a Reshape, into a graph that it cannot load",
     ran,
     /*since=*/21},
});

bool spellsCompactWeights(const Call& call) { return call.spells<Dense>() || call.spells<Gather>(); }

constexpr auto unsignedForms = std::to_array<Quirk>({
    {"DynamicQuantizeLinear com.microsoft.MatMulNBits com.microsoft.GatherBlockQuantized", spellsCompactWeights,
     Limit::Quantization, "is defined on uint8", "onnx/defs/quantization/defs.cc and contrib_defs.cc"},
});

bool isLayerNormAcross(const Call& call) {
  const auto* norm = call.spells<Normalize>();
  return norm && norm->kind == Normalize::Standard && norm->axes.size() == 1 &&
         norm->axes[0] != call.node->input()->rank() - 1;
}

constexpr std::string_view timed = "timed in ONNX Runtime 1.32";

constexpr auto slowForms = std::to_array<Quirk>({
    {"Softmax LogSoftmax", [](const Call& call) { return call.integer("axis") != call.input().rank() - 1; },
     Limit::Axis, "is several times faster along the last axis, even after a Transpose", timed},
    {"ReduceMean", isLayerNormAcross, Limit::Axis, "is slower than a Transpose and a LayerNormalization", timed,
     /*since=*/17},
});

}  // namespace

const Runtime onnxRuntime{.name = "ONNX Runtime", .kernels = kernels, .quirks = quirks, .takesKept = takesAny};
const Runtime signedBytes{.name = "ONNX Runtime", .quirks = int8Quirks};
const Runtime withoutUnsigned{.name = "a runtime without uint8", .quirks = unsignedForms};
const Runtime slowKernels{.name = "ONNX Runtime", .severity = Severity::Slow, .quirks = slowForms};

}  // namespace ferry::onnx
