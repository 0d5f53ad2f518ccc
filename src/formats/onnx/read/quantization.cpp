// QuantizeLinear and DequantizeLinear, and the QLinear ops, each of which is a float op between those two.
#include "formats/onnx/read/quantization.h"

#include <algorithm>
#include <cmath>

#include "formats/onnx/tensors.h"
#include "ir/block_weights.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::onnx {
namespace {

int bitsOf(const Element& element) { return element.isQuantized() ? element.quantization->bits : 0; }

bool isSingle(const Value* parameter) { return elementCount(parameter->shape()) == 1; }

// Nothing unless the parameters are constants that a quantized type can hold.
std::optional<Element> elementFor(const Element& stored, const Linear& linear, int64_t rank) {
  if (!linear.scale->constant() || (linear.zeroPoint && !linear.zeroPoint->constant())) return std::nullopt;
  Quantization quantization{.scales = linear.scale->constant()->reals(), .bits = bitsOf(stored)};
  if (!std::ranges::all_of(quantization.scales, [](double scale) { return scale > 0 && std::isfinite(scale); }))
    return std::nullopt;
  if (linear.zeroPoint) quantization.zeroPoints = linear.zeroPoint->constant()->ints();
  if (quantization.scales.size() == 1 && quantization.zeroPoints.size() > 1)
    quantization.scales.resize(quantization.zeroPoints.size(), double{quantization.scales[0]});
  if (quantization.isPerAxis()) quantization.axis = resolveAxis(linear.axis, rank);
  return Element(stored.dtype, std::move(quantization));
}

// Integers of 4 bits come with a quantization that only gives their width.
Expr asFloat(const Expr& x) { return (x->isQuantized() ? x.apply(Reinterpret{x->dtype()}) : x).cast(DType::Float32); }

// A parameter as float32, ready to broadcast to x. One of x's own rank is ready already.
Expr aligned(const Expr& x, Value* parameter, int64_t axis) {
  if (!parameter) return filled(x.builder(), {}, 0);
  const Expr real = asFloat({x.builder(), parameter});
  if (isSingle(real)) return real.reshape({});
  return real->rank() == x->rank() ? real : real.alongAxis(axis, x->rank());
}

Expr dequantizedByFormula(const Expr& x, const Linear& linear) {
  return (asFloat(x) - aligned(x, linear.zeroPoint, linear.axis)) * aligned(x, linear.scale, linear.axis);
}

Expr quantizedByFormula(const Expr& x, const Linear& linear, const Element& stored) {
  const Expr steps = (x / aligned(x, linear.scale, linear.axis)).unary(Unary::Round);
  return (steps + aligned(x, linear.zeroPoint, linear.axis))
      .clip({lowestOf(stored.dtype), highestOf(stored.dtype)})
      .cast(stored.dtype);
}

// Runs `apply` with the axis split into blocks and the elements of a block, the last of which may be incomplete.
Expr inBlocks(const Expr& x, const Linear& linear, int64_t block,
              const std::function<Expr(const Expr&, const Linear&)>& apply) {
  if (block < 1) invalid("its block size is ", block);
  const int64_t axis = resolveAxis(linear.axis, x->rank());
  const Dim blocks = ceilDiv(x->dim(axis), block);
  Shape after(x->rank());
  after[axis] = blocks * block - x->dim(axis);
  const Expr whole = x.pad(Shape(x->rank()), after);
  Shape split = x->shape();
  split[axis] = block;
  split.insert(split.begin() + axis, blocks);
  const auto perBlock = [&](Value* parameter) -> Value* {
    return parameter ? asFloat({x.builder(), parameter}).unsqueeze({axis + 1}) : parameter;
  };
  const Expr y = apply(whole.reshape(split), {perBlock(linear.scale), perBlock(linear.zeroPoint)});
  return y.reshape(whole->shape()).narrow(axis, 0, x->dim(axis));
}

// Integers of `bits` bits as int8, counted from the middle of their range.
Constant withSign(const Constant& stored, int bits) {
  if (stored.dtype() == DType::Int8) return stored.relabelled(DType::Int8);
  const Element counted(DType::UInt8, {{1}, {int64_t{1} << (bits - 1)}});
  return stored.relabelled(counted).converted({DType::Int8, {{1}}}).relabelled(DType::Int8);
}

// Nothing unless all are constants, and x is a matrix of bytes with whole blocks.
std::optional<Constant> blockWeights(const Value* x, const Linear& linear, const Blocks& form) {
  const bool isConstant =
      x->constant() && linear.scale->constant() && (!linear.zeroPoint || linear.zeroPoint->constant());
  if (!isConstant || x->rank() != 2 || byteSize(x->dtype()) != 1 || !isInteger(x->dtype())) return std::nullopt;
  const Ints order = resolveAxis(linear.axis, 2) == 1 ? Ints{0, 1} : Ints{1, 0};
  Shape covered = linear.scale->shape();
  if (covered.size() == 2) covered[order[1]] = covered[order[1]] * form.size;
  if (covered != x->shape() || elementCount(covered) == 0) return std::nullopt;
  if (linear.zeroPoint &&
      (linear.zeroPoint->dtype() != x->dtype() || linear.zeroPoint->shape() != linear.scale->shape()))
    return std::nullopt;
  const Constant zeros = Constant::splat(Tensor::zeros(x->dtype(), {}), linear.scale->constant()->shape());
  const Constant& scales = *linear.scale->constant();
  BlockWeights blocks{
      .steps = withSign(*x->constant(), form.bits).transposed(order),
      .scales = (scales.dtype() == DType::Float16 ? scales : scales.converted(DType::Float32)).transposed(order),
      .zeroPoints = withSign(linear.zeroPoint ? *linear.zeroPoint->constant() : zeros, form.bits).transposed(order),
      .bits = std::max(form.bits, 4),
      .roundsInputs = form.roundsInputs};
  if (const Tensor shifts = blocks.zeroPoints->load(); std::ranges::count(shifts.as<int8_t>(), 0) == shifts.count())
    blocks.zeroPoints.reset();
  const std::optional<BlockWeights> positive = withPositiveScales(blocks);
  return positive ? std::optional(Constant(*positive).transposed(order)) : std::nullopt;
}

Expr dequantizeLinear(const Reading& n) {
  const Linear linear = linearAt(n, 1, n.integer("axis", 1));
  const DType dtype = n.dtype("output_dtype", n[1]->dtype());
  const int64_t block = n.integer("block_size", 0);
  if (block != 0 || dtype != DType::Float32) n.keep(Keep::Always);
  return (block == 0 ? dequantized(n[0], linear) : dequantizedBlocks(n[0], linear, {block})).cast(dtype);
}

Element storedElementOf(const Reading& n) {
  if (n.hasData(2)) return n[2]->element();
  const int64_t code = n.integer("output_dtype", 0);
  if (code != int4Code && code != uint4Code) return n.dtype("output_dtype", DType::UInt8);
  return {code == int4Code ? DType::Int8 : DType::UInt8, {.scales = {1}, .bits = 4}};
}

Expr quantizeLinear(const Reading& n) {
  const Linear linear = linearAt(n, 1, n.integer("axis", 1));
  const Element stored = storedElementOf(n);
  if (n.dtype("precision", DType::Float32) != DType::Float32)
    unsupported("it divides in another precision than float32");
  if (bitsOf(stored) != 0 && !n[0]->constant()) unsupported("it quantizes to 4 bits at run time");
  const Expr x = n[0].cast(DType::Float32);
  const int64_t block = n.integer("block_size", 0);
  if (block == 0) return quantized(x, linear, stored);
  if (bitsOf(stored) != 0) unsupported("it quantizes blocks to 4 bits");
  n.keep(Keep::IfShorter);
  return inBlocks(x, linear, block,
                  [&](const Expr& part, const Linear& each) { return quantizedByFormula(part, each, stored); });
}

// The tensor in input `index`, by the scale and the zero point that follow it.
Expr realInput(const Reading& n, size_t index, int64_t axis = 0) {
  return dequantized(n[index], linearAt(n, index + 1, axis));
}

// Runs an op on an image whose channels may come last.
Expr channelsFirst(const Reading& n, bool areLast, std::string_view op, Values inputs) {
  const int64_t rank = inputs[0]->rank();
  const Ints order = areLast && rank > 1 ? movingAxis(rank, rank - 1, 1) : sequence(0, rank);
  inputs[0] = Expr(n.b, inputs[0]).transpose(order);
  return respellAs(op, n, inputs).transpose(inverse(order));
}

// An int32 bias counts in the product of the two operands' scales.
Value* realBias(const Reading& n, size_t index, double factor = 1) {
  if (!n.hasData(index)) return nullptr;
  return dequantized(n[index], {n[1].reshape({}) * n[4] * factor, nullptr, -1});
}

Expr convolution(const Reading& n) {
  const Expr y = channelsFirst(n, n.flag("channels_last"), "Conv", {realInput(n, 0), realInput(n, 3), realBias(n, 8)});
  return quantized(y, linearAt(n, 6));
}

Expr matMul(const Reading& n) {
  return quantized(respellAs("MatMul", n, {realInput(n, 0, -2), realInput(n, 3, -1)}), linearAt(n, 6));
}

Expr gemm(const Reading& n) {
  const Expr weights = realInput(n, 3, n.flag("transB") ? 0 : 1);
  const Expr y = respellAs("Gemm", n, {realInput(n, 0), weights, realBias(n, 6, n.real("alpha", 1))});
  return n.hasData(7) ? quantized(y, linearAt(n, 7)) : y;
}

Expr binary(const Reading& n, Binary::Kind kind) {
  return quantized(realInput(n, 0).binary(kind, realInput(n, 3)), linearAt(n, 6), n[0]->dtype());
}

Expr unary(const Reading& n, std::string_view op) {
  return quantized(channelsFirst(n, n.flag("channels_last"), op, {realInput(n, 0)}), linearAt(n, 3), n[0]->dtype());
}

Expr softmax(const Reading& n) {
  Reading inItsOpset = n;
  inItsOpset.opset = n.integer("opset");
  const Expr y = respellAs("Softmax", inItsOpset, {realInput(n, 0)});
  return quantized(y, linearAt(n, 3), n[0]->dtype());
}

Expr join(const Reading& n) {
  Values parts;
  for (size_t index = 2; index < n.inputCount(); index += 3) parts.push_back(realInput(n, index));
  return quantized(concat(n.b, parts, n.integer("axis")), linearAt(n, 0));
}

}  // namespace

Linear linearAt(const Reading& n, size_t index, int64_t axis) {
  return {n[index], n.hasData(index + 1) ? n.optional(index + 1) : nullptr, axis};
}

Expr dequantized(const Expr& x, const Linear& linear) {
  const std::optional<Element> element =
      linear.scale->rank() > 1 ? std::nullopt : elementFor(x->element(), linear, x->rank());
  return element ? x.apply(Reinterpret{*element}).apply(Dequantize()) : dequantizedByFormula(x, linear);
}

Expr quantized(const Expr& x, const Linear& linear, const Element& stored) {
  const Element plain = linear.zeroPoint ? linear.zeroPoint->element() : stored;
  const std::optional<Element> element = elementFor(plain, linear, x->rank());
  if (element) return x.apply(Quantize{*element}).apply(Reinterpret{plain});
  if (bitsOf(plain) != 0) unsupported("it quantizes to 4 bits with scales that are not positive constants");
  return quantizedByFormula(x, linear, plain);
}

Expr dequantizedBlocks(const Expr& x, const Linear& linear, Blocks form) {
  if (bitsOf(x->element()) != 0) form.bits = bitsOf(x->element());
  if (const std::optional<Constant> weights = blockWeights(x, linear, form))
    return {x.builder(), x.builder().constant(*weights)};
  return inBlocks(x->isQuantized() ? x.apply(Reinterpret{x->dtype()}) : x, linear, form.size, dequantizedByFormula);
}

Respellings quantizationRespellings() {
  constexpr Keep never = Keep::Never;
  static const Respelling rows[] = {
      {"DequantizeLinear", dequantizeLinear, never},
      {"QuantizeLinear", quantizeLinear, never},
      {"QLinearConv", convolution, never},
      {"QLinearMatMul", matMul, never},
      {"com.microsoft.DequantizeLinear", dequantizeLinear, never},
      {"com.microsoft.QuantizeLinear", quantizeLinear, never},
      {"com.microsoft.NhwcMaxPool", [](const Reading& n) { return channelsFirst(n, true, "MaxPool", {n[0]}); }},
      {"com.microsoft.QGemm", gemm, never},
      {"com.microsoft.QLinearAdd", [](const Reading& n) { return binary(n, Binary::Add); }, never},
      {"com.microsoft.QLinearAveragePool", [](const Reading& n) { return unary(n, "AveragePool"); }, never},
      {"com.microsoft.QLinearConcat", join, never},
      {"com.microsoft.QLinearConv", convolution, never},
      {"com.microsoft.QLinearGlobalAveragePool", [](const Reading& n) { return unary(n, "GlobalAveragePool"); }, never},
      {"com.microsoft.QLinearLeakyRelu", [](const Reading& n) { return unary(n, "LeakyRelu"); }, never},
      {"com.microsoft.QLinearMul", [](const Reading& n) { return binary(n, Binary::Mul); }, never},
      {"com.microsoft.QLinearSigmoid", [](const Reading& n) { return unary(n, "Sigmoid"); }, never},
      {"com.microsoft.QLinearSoftmax", softmax, never},
      {"com.microsoft.QLinearWhere",
       [](const Reading& n) { return quantized(n[0].select(realInput(n, 1), realInput(n, 4)), linearAt(n, 7)); },
       never},
  };
  return rows;
}

}  // namespace ferry::onnx
