// Dynamic quantization, products of integers, and weights that are quantized in blocks.
#include <algorithm>
#include <cmath>

#include "formats/onnx/read/quantization.h"
#include "formats/packing.h"
#include "ops/indexing.h"
#include "ops/linear.h"

namespace ferry::onnx {
namespace {

// The uint8 parameters whose range covers the input and zero.
Linear fittedTo(const Expr& x) {
  const Ints axes = sequence(0, x->rank());
  const Expr low = x.reduce(Reduce::Min, axes, false).clip({.max = 0});
  const Expr span = x.reduce(Reduce::Max, axes, false).clip({.min = 0}) - low;
  const Expr scale = span.binary(Binary::Equal, 0.0).select(x.like(1), span / 255);
  return {scale, (-low / scale).clip({0, 255}).unary(Unary::Round).cast(DType::UInt8)};
}

Values dynamicQuantizeLinear(const Reading& n) {
  const Linear linear = fittedTo(n[0]);
  return {quantized(n[0], linear), linear.scale, linear.zeroPoint};
}

// One factor of a product of integers.
struct Factor {
  Expr stored;
  Value* zeroPoint;
  int64_t zeroPointAxis;
  int64_t summedAxis;

  // Without its zero point, as float32. Weights stay stored in bytes.
  Expr centred(const Dim& begin, const Dim& size) const {
    return dequantized(stored.narrow(summedAxis, begin, size), {stored.builder().scalar(1), zeroPoint, zeroPointAxis});
  }

  int64_t largestMagnitude() const {
    const bool isCentred = !zeroPoint || (zeroPoint->constant() && zeroPoint->constant()->uniformValue() == 0);
    return isCentred && stored->dtype() == DType::Int8 ? 128 : 255;
  }
};

// Few runtimes multiply integer matrices, but float32 holds every integer up to 2^24. So the sum is taken in runs that
// stay below that, and those are added as integers. Each index of the summed axis stands for `taps` terms.
Expr exactProduct(const Reading& n, std::string_view op, const Factor& x, const Factor& y, int64_t taps) {
  n.keep(Keep::Always);
  const int64_t run = (int64_t{1} << 24) / (x.largestMagnitude() * y.largestMagnitude()) / std::max<int64_t>(taps, 1);
  const Dim length = y.stored->dim(y.summedAxis);
  const auto whole = [](const Factor& factor) { return factor.centred(0, factor.stored->dim(factor.summedAxis)); };
  if (length.upperBound() <= run) return respellAs(op, n, {whole(x), whole(y)}).cast(DType::Int32);
  if (!length.isStatic() || run == 0 || n.integer("group", 1) != 1)
    return respellAs(op, n, {whole(x).cast(DType::Int32), whole(y).cast(DType::Int32)});
  Expr sum = filled(n.b, {}, 0, DType::Int32);
  for (int64_t begin = 0; begin < length.value(); begin += run) {
    const Dim size = min(length - begin, run);
    sum = respellAs(op, n, {x.centred(begin, size), y.centred(begin, size)}).cast(DType::Int32) + sum;
  }
  return sum;
}

Value* givenOrNull(const Reading& n, size_t index) { return n.has(index) ? n.optional(index) : nullptr; }

Expr matMulInteger(const Reading& n) {
  const int64_t rows = n[1]->rank() == 1 ? 0 : -2;
  return exactProduct(n, "MatMul", {n[0], givenOrNull(n, 2), -2, -1}, {n[1], givenOrNull(n, 3), -1, rows}, 1);
}

Expr convInteger(const Reading& n) {
  const int64_t taps = elementCount(part(n[1]->shape(), std::min<int64_t>(2, n[1]->rank()), n[1]->rank())).value();
  return exactProduct(n, "Conv", {n[0], givenOrNull(n, 2), 0, 1}, {n[1], givenOrNull(n, 3), 0, 1}, taps);
}

Expr realProduct(const Reading& n, const Expr& x, const Linear& weights, size_t bias) {
  n.keep(Keep::Always);
  const Expr y = respellAs("MatMul", n, {x, dequantized(n[1], weights)});
  return n.has(bias) ? y + n[bias] : y;
}

Expr matMulIntegerToFloat(const Reading& n) {
  return realProduct(n, dequantized(n[0], {n[2], givenOrNull(n, 4), -2}), {n[3], givenOrNull(n, 5), -1}, 6);
}

Expr dynamicQuantizeMatMul(const Reading& n) {
  const Linear linear = fittedTo(n[0]);
  return realProduct(n, dequantized(quantized(n[0], linear), linear), linearAt(n, 2, -1), 4);
}

// A constant whose bytes each hold several unsigned integers along the last axis.
Expr unpackedInput(const Reading& n, size_t index, const Shape& shape) {
  const int64_t bits = n.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("its weights have ", bits, " bits");
  const Expr packed = n[index].reshape(shape);
  if (!packed->constant()) unsupported("its weights and zero points must be constants");
  if (packed->dtype() != DType::UInt8 || shape.empty()) invalid("its packed weights are ", packed->type());
  Ints sizes = packed->constant()->shape();
  sizes.back() *= 8 / bits;
  return {n.b, n.b.constant(unpacked(packed->constant()->bytes(), static_cast<int>(bits), DType::UInt8, sizes))};
}

// Without zero points, the middle of the range is zero.
Expr unpackedZeroPoints(const Reading& n, const Shape& blocks) {
  if (!n.has(3)) return filled(n.b, blocks, std::exp2(static_cast<double>(n.integer("bits", 4) - 1)));
  if (n[3]->dtype() != DType::UInt8) return n[3].reshape(blocks);
  Shape packed = blocks;
  packed.back() = -1;
  return unpackedInput(n, 3, packed).narrow(-1, 0, blocks.back());
}

Expr matMulNBits(const Reading& n) {
  n.refuseInputs({4});
  n.refuseFlags({"weight_prepacked"});
  n.keep(Keep::Always);
  const Expr stored = unpackedInput(n, 1, {n.integer("N"), -1});
  const Expr scales = n[2].reshape({n.integer("N"), -1});
  const Linear linear{scales, unpackedZeroPoints(n, scales->shape()), 1};
  const Expr weights = dequantizedBlocks(stored, linear, n.integer("block_size")).narrow(1, 0, n.integer("K"));
  Values operands{weights.cast(n[0]->dtype())};
  if (n.has(5)) operands.push_back(n[5]);
  return n[0].apply(Dense(), operands);
}

Expr gatherBlockQuantized(const Reading& n) {
  n.keep(Keep::Always);
  const bool isPacked = !n[0]->isQuantized();
  const Expr stored = isPacked ? unpackedInput(n, 0, n[0]->shape()) : n[0];
  const Linear linear{n[2], isPacked ? unpackedZeroPoints(n, n[2]->shape()) : givenOrNull(n, 3),
                      n.integer("quantize_axis", 1)};
  const Expr table = dequantizedBlocks(stored, linear, n.integer("block_size", 128)).cast(n[2]->dtype());
  return table.apply(Gather{.axis = resolveAxis(n.integer("gather_axis", 0), table->rank()), .wraps = true}, {n[1]});
}

}  // namespace

Respellings integerRespellings() {
  static const Respelling rows[] = {
      {"ConvInteger", convInteger},
      {"DynamicQuantizeLinear", dynamicQuantizeLinear},
      {"MatMulInteger", matMulInteger},
      {"com.microsoft.DynamicQuantizeMatMul", dynamicQuantizeMatMul},
      {"com.microsoft.GatherBlockQuantized", gatherBlockQuantized},
      {"com.microsoft.MatMulIntegerToFloat", matMulIntegerToFloat},
      {"com.microsoft.MatMulNBits", matMulNBits},
  };
  return rows;
}

}  // namespace ferry::onnx
