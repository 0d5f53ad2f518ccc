// Readers of the operators that work element by element.
#include <algorithm>
#include <cmath>

#include "formats/tflite/op_codes.h"
#include "formats/tflite/read/reading.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::tflite {
namespace {

using enum Code;

Values readUnary(const Reading& n) { return {n[0].unary(meaningOf(unaryCodes, n.op.code))}; }

Values readClip(const Reading& n) { return {n[0].clip(meaningOf(clipCodes, n.op.code))}; }

Values readGelu(const Reading& n) { return {n[0].unary(n.flag("approximate") ? Unary::GeluTanh : Unary::Gelu)}; }

Values readLeakyRelu(const Reading& n) { return {n[0].apply(LeakyRelu{n.real("alpha")})}; }

Options optionsOfBinary(Code code) {
  switch (code) {
    case ADD: return Options::AddOptions;
    case SUB: return Options::SubOptions;
    case MUL: return Options::MulOptions;
    case DIV: return Options::DivOptions;
    default: return Options::NONE;
  }
}

Values readBinary(const Reading& n) {
  if (n.op.code == RIGHT_SHIFT) return {clampedShift(Binary::ShiftRight, n[0], n[1])};
  return withActivation(n, Binary{meaningOf(binaryCodes, n.op.code)}, n.inputs(), n.activation());
}

Values readAddN(const Reading& n) {
  Expr sum = n[0];
  for (size_t i = 1; i < n.inputCount(); ++i) sum = sum + n[i];
  return {sum};
}

Values readSelect(const Reading& n) {
  n.b.quantizedResults = {n[1]->element()};
  // In SELECT, but not SELECT_V2, a vector of conditions picks whole rows.
  const bool choosesRows = n.op.code == SELECT && n[0]->rank() == 1 && n[1]->rank() > 1;
  return {(choosesRows ? n[0].alongAxis(0, n[1]->rank()) : n[0]).select(n[1], n[2])};
}

Values readZerosLike(const Reading& n) { return {filled(n.b, n[0]->shape(), 0, n[0]->element())}; }

Values readBucketize(const Reading& n) {
  const std::vector<double> boundaries = n.reals("boundaries");
  const DType dtype = n[0]->dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  Value* steps = n.b.constant(Tensor::ofReals(dtype, {std::ssize(boundaries)}, boundaries));
  const Expr passed = n[0].cast(dtype).unsqueeze({-1}).binary(Binary::GreaterEqual, steps);
  return {passed.cast(DType::Int32).reduce(Reduce::Sum, {n[0]->rank()}, false)};
}

// The range is shifted until zero lies on the grid.
Values readFakeQuant(const Reading& n) {
  const auto min = static_cast<float>(n.real("min"));
  const auto max = static_cast<float>(n.real("max"));
  const int64_t bits = n.integer("num_bits");
  if (bits < 2 || bits > 16 || !(min < max)) invalid("its range or width is empty");
  if (n.flag("narrow_range")) return passThrough(n);
  const auto steps = static_cast<float>((1 << bits) - 1);
  const float scale = (max - min) / steps;
  const float zero = std::round(std::clamp(-min / scale, 0.0F, steps));
  const float low = -zero * scale;
  const Expr position = (n[0].clip({low, (steps - zero) * scale}) - low) * (1 / scale);
  return {(position + 0.5).unary(Unary::Floor) * scale + low};
}

Values readCast(const Reading& n) { return {n.plain(0).cast(n.resultType())}; }

Values readBitcast(const Reading& n) {
  if (byteSize(n.resultType()) != byteSize(n[0]->dtype())) return passThrough(n);
  return {n[0].apply(Reinterpret{n.resultType()})};
}

Values readQuantize(const Reading& n) {
  const Element to = n.op.file->typeOf(n.op.outputTensor(0)).element;
  if (!to.isQuantized()) invalid("its result has no scale");
  return {n[0].apply(Quantize{to})};
}

Values readDequantize(const Reading& n) {
  return {n[0]->element() == DType::Float32 ? n[0] : n[0].apply(Dequantize())};
}

// Sparse constants are read as dense ones.
Values readDensify(const Reading& n) { return {n[0]}; }

}  // namespace

OperatorReaders elementwiseReaders() {
  OperatorReaders readers{
      {GELU, 1, 1, readGelu, Options::GeluOptions},
      {LEAKY_RELU, 1, 1, readLeakyRelu, Options::LeakyReluOptions},
      {ADD_N, 1, anyNumber, readAddN},
      {SELECT, 3, 3, readSelect},
      {SELECT_V2, 3, 3, readSelect},
      {ZEROS_LIKE, 1, 1, readZerosLike},
      {BUCKETIZE, 1, 1, readBucketize, Options::BucketizeOptions},
      {FAKE_QUANT, 1, 1, readFakeQuant, Options::FakeQuantOptions},
      {CAST, 1, 1, readCast, Options::CastOptions},
      {BITCAST, 1, 1, readBitcast},
      {QUANTIZE, 1, 1, readQuantize},
      {DEQUANTIZE, 1, 1, readDequantize},
      {DENSIFY, 1, 1, readDensify},
  };
  for (const auto& row : unaryCodes) readers.push_back({row.code, 1, 1, readUnary});
  for (const auto& row : clipCodes) readers.push_back({row.code, 1, 1, readClip});
  for (const auto& row : binaryCodes) readers.push_back({row.code, 2, 2, readBinary, optionsOfBinary(row.code)});
  return readers;
}

}  // namespace ferry::tflite
