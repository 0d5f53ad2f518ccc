#include "formats/ncnn/write/cpu.h"

#include <algorithm>
#include <array>

#include "formats/ncnn/write/arithmetic.h"
#include "ops/binary.h"
#include "ops/reduction.h"
#include "ops/sampling.h"

namespace ferry::ncnn {
namespace {

constexpr std::string_view ran = "run in ncnn 20261020";

// The spellings see to ranks, since a Mat need not have its value's.
constexpr auto kernels = std::to_array<Kernel>({
    {"Convolution ConvolutionDepthWise Convolution3D ConvolutionDepthWise3D Deconvolution DeconvolutionDepthWise "
     "Deconvolution3D DeconvolutionDepthWise3D Pooling Pooling3D Interp PixelShuffle Reorg GridSample",
     f32},
    {"InnerProduct Gemm MatMul LSTM GRU RNN Softmax LayerNorm RMSNorm GroupNorm LRN Reduction CumulativeSum", f32},
    {"UnaryOp BinaryOp Scale Power Exp Log Erf Threshold Cast Clip ReLU PReLU ELU GELU Sigmoid TanH Swish Mish "
     "HardSigmoid HardSwish",
     f32},
    {"Input MemoryData Split Noop Reshape Permute ShuffleChannel Concat Slice Crop Tile Padding", f32},
    {"Input MemoryData Split Noop Reshape GridSample Embed Dequantize", i32},
});

template <auto Op>
bool isOp(const Call& call) {
  return call.op == (std::is_same_v<decltype(Op), UnaryOp> ? "UnaryOp" : "BinaryOp") &&
         call.integer("op_type") == static_cast<int64_t>(Op);
}

// The other calls of a node are parts of a formula or a cure, which is guarded as a whole.
bool mayGetNan(const Call& call) {
  return call.meets.nan && call.output().value && isFloat(call.output().value->dtype());
}

bool findsAngle(const Call& call) {
  return isOp<UnaryOp::Atan>(call) || isOp<BinaryOp::Atan2>(call) || isOp<BinaryOp::ReverseAtan2>(call);
}

bool dropsNan(const Call& call) {
  const bool compares = call.spells<Binary>() && (isOp<BinaryOp::Min>(call) || isOp<BinaryOp::Max>(call));
  return mayGetNan(call) && (call.op != "BinaryOp" || compares || findsAngle(call));
}

// Erf keeps NaN and bounds everything else.
Terms withNanKept(Speller& out, const Call& call) {
  Term* result = out.again(call, call.inputs)[0];
  for (Term* x : call.inputs)
    result = apply(out, BinaryOp::Add, result, apply(out, BinaryOp::Mul, layer(out, "Erf", x), 0.0));
  return {result};
}

bool dividesAtPole(const Call& call) {
  const bool divides = isOp<BinaryOp::Div>(call) || isOp<BinaryOp::ReverseDiv>(call) ||
                       isOp<UnaryOp::Reciprocal>(call) || isOp<UnaryOp::Rsqrt>(call);
  return divides && call.meets.any();
}

Terms byPower(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  if (call.op == "UnaryOp") return {power(out, isOp<UnaryOp::Rsqrt>(call) ? apply(out, UnaryOp::Sqrt, x) : x, -1)};
  if (call.inputs.size() > 1) return {apply(out, BinaryOp::Mul, x, power(out, call.inputs[1], -1))};
  const double number = std::get<double>(call.attribute("b"));
  return {isOp<BinaryOp::Div>(call) ? apply(out, BinaryOp::Mul, x, 1 / number)
                                    : apply(out, BinaryOp::Mul, power(out, x, -1), number)};
}

Terms onFiniteNumbers(Speller& out, const Call& call) {
  Terms inputs;
  for (Term* x : call.inputs) inputs.push_back(clipped(out, x, {-1e18, 1e18}));
  return {layer(out, matOf(&call.output()), call.op, inputs, call.attributes)};
}

bool saturates(const Call& call) {
  const auto* reduce = call.spells<Reduce>();
  const bool compares =
      reduce ? reduce->kind == Reduce::Min || reduce->kind == Reduce::Max
             : call.op != "Reduction" && call.integer("pooling_type") == static_cast<int64_t>(Pooling::Max);
  return compares && call.meets.infinity;
}

// Doubling turns the largest float into infinity, and every other half into what it was.
Terms onHalves(Speller& out, const Call& call) {
  return {apply(out, BinaryOp::Mul, withFirst(out, call, apply(out, BinaryOp::Mul, call.inputs[0], 0.5))[0], 2)};
}

// Less its maximum, a row without a softmax holds NaN. Its sum then is NaN too, and that of any other row is not.
Terms withUndefinedRows(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  const int64_t axis = call.integer("axis");
  Shape item = matOf(x).item();
  item[axis] = 1;
  const auto reduced = [&](Reduction operation, Term* rows) {
    return layer(
        out, matOf(x).withItem(item), "Reduction", {rows},
        {{"operation", operation}, {"reduce_all", false}, {"axes", Ints{axis}}, {"keepdims", true}, {"fixbug0", true}});
  };
  Term* largest = apply(out, BinaryOp::Mul, reduced(Reduction::Max, apply(out, BinaryOp::Mul, x, 0.5)), 2);
  Term* total = reduced(Reduction::Sum, apply(out, BinaryOp::Sub, x, largest));
  return {
      apply(out, BinaryOp::Add, withFirst(out, call, x)[0], apply(out, BinaryOp::Mul, layer(out, "Erf", total), 0.0))};
}

// Samples the finite numbers, and where each infinity is. Erf carries any NaN.
Terms withInfinitiesApart(Speller& out, const Call& call) {
  const double largest = highestOf(DType::Float32) / 2;
  Term* x = call.inputs[0];
  const auto sampled = [&](Term* image) {
    return layer(out, matOf(&call.output()), call.op, {image, call.inputs[1]}, call.attributes);
  };
  const auto infiniteWhere = [&](Term* image) {
    Term* isNear = isAbove(out, sampled(isAbove(out, image, largest)), 0);
    return apply(out, BinaryOp::Mul, apply(out, BinaryOp::Mul, isNear, largest), largest);
  };
  Term* nan = apply(out, BinaryOp::Mul, layer(out, "Erf", x), 0.0);
  Term* finite = sampled(apply(out, BinaryOp::Add, clipped(out, x, {-largest, largest}), nan));
  return {apply(out, BinaryOp::Sub, apply(out, BinaryOp::Add, finite, infiniteWhere(x)),
                infiniteWhere(apply(out, UnaryOp::Neg, x)))};
}

bool hasDepth(const Call& call) { return std::ssize(matOf(&call.input()).item()) == mostAxes; }

// Merging the depth and the height copies nothing.
Terms withoutDepth(Speller& out, const Call& call) {
  const Mat mat = matOf(&call.input());
  const Shape item = mat.item();
  Terms inputs = call.inputs;
  inputs[0] = reshaped(out, inputs[0], mat.withItem({item[0], item[1] * item[2], item[3]}));
  return {reshaped(out, layer(out, matOf(inputs[0]), call.op, inputs, call.attributes), mat)};
}

// Infinities and NaN are guarded only where the model itself makes them or tests for them.
constexpr auto quirks = std::to_array<Quirk>({
    {"UnaryOp BinaryOp", dividesAtPole, byPower, "gives NaN for a divisor of zero or infinity", ran},
    {"BinaryOp Clip Sigmoid TanH HardSigmoid", dropsNan, withNanKept, "drops NaN", ran},
    {"UnaryOp BinaryOp", [](const Call& call) { return findsAngle(call) && call.meets.infinity; }, onFiniteNumbers,
     "gives NaN for the arc tangent of infinity", ran},
    {"Pooling Pooling3D Reduction", saturates, onHalves, "gives the largest float for infinity", ran},
    {"Mish RMSNorm", meetsInfinity, Limit::Op, "is wrong for infinity", ran},
    {"GridSample", [](const Call& call) { return call.spells<GridSample>() && meetsInfinity(call); },
     withInfinitiesApart, "gives NaN beside infinity", ran},
    {"Softmax", meetsNan, withUndefinedRows, "gives numbers for a row of minus infinity, and drops NaN", ran},
    {"Dequantize Erf Exp HardSigmoid HardSwish Log Power PReLU Scale Threshold", hasDepth, withoutDepth,
     "skips most of a Mat of four axes before release 20260526", "src/layer at the tag 20260113"},
});

struct Feature {
  std::string_view release;
  std::string_view name;
  bool (*isUsedBy)(const Call&);
};

bool hasExpression(const Call& call) {
  return std::ranges::any_of(call.attributes, [](const Attribute& each) { return each.name.ends_with("_expr"); });
}

// The newest first.
constexpr auto features = std::to_array<Feature>({
    {"20261020", "a batch of Mats", [](const Call& call) { return touchesBatch(&call); }},
    {"20250428", "sizes as expressions", hasExpression},
    {"20241226", "Gemm in int8",
     [](const Call& call) { return call.op == "Gemm" && call.integer("int8_scale_term") != 0; }},
    {"20240820", "RMSNorm", [](const Call& call) { return call.op == "RMSNorm"; }},
});

constexpr std::string_view oldestRelease = "20240410";

}  // namespace

const Runtime cpu{.name = "ncnn", .kernels = kernels, .quirks = quirks, .keepsState = false};

std::string oldestReleaseFor(const Program& program) {
  const std::vector<const Call*> calls = program.calls();
  for (const Feature& feature : features)
    if (std::ranges::any_of(calls, [&](const Call* call) { return feature.isUsedBy(*call); }))
      return text("ncnn ", feature.release, " or later, for ", feature.name);
  return text("ncnn ", oldestRelease, " or later");
}

}  // namespace ferry::ncnn
