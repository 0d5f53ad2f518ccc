// Readers of the operators that work element by element.
#include <algorithm>
#include <cmath>

#include "formats/tflite/op_codes.h"
#include "formats/tflite/read/reading.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::tflite {
namespace {

using enum Code;

Values readUnary(const Reading& op) { return {op[0].unary(meaningOf(unaryCodes, op.code))}; }

Values readClip(const Reading& op) { return {op[0].clip(meaningOf(clipCodes, op.code))}; }

Values readGelu(const Reading& op) {
  return {op[0].unary(op.options<schema::GeluOptions>().approximate() ? Unary::GeluTanh : Unary::Gelu)};
}

Values readLeakyRelu(const Reading& op) {
  return {op[0].apply(LeakyRelu{op.options<schema::LeakyReluOptions>().alpha()})};
}

schema::Activation activationOf(const Reading& op) {
  switch (op.code) {
    case ADD: return op.options<schema::AddOptions>().fused_activation_function();
    case SUB: return op.options<schema::SubOptions>().fused_activation_function();
    case MUL: return op.options<schema::MulOptions>().fused_activation_function();
    case DIV: return op.options<schema::DivOptions>().fused_activation_function();
    default: return schema::Activation::NONE;
  }
}

Values readBinary(const Reading& op) {
  return withActivation(op, Binary{meaningOf(binaryCodes, op.code)}, op.inputs(), activationOf(op));
}

Values readAddN(const Reading& op) {
  Expr sum = op[0];
  for (size_t i = 1; i < op.inputs().size(); ++i) sum = sum + op[i];
  return {sum};
}

Values readSelect(const Reading& op) {
  op.b.quantizedResults = {op[1]->element()};
  // The older operator lets a vector choose among whole rows.
  const bool choosesRows = op.code == SELECT && op[0]->rank() == 1 && op[1]->rank() > 1;
  return {(choosesRows ? op[0].alongAxis(0, op[1]->rank()) : op[0]).select(op[1], op[2])};
}

Values readZerosLike(const Reading& op) { return {filled(op.b, op[0]->shape(), 0, op[0]->element())}; }

Values readBucketize(const Reading& op) {
  const auto& given = itemsOf(op.options<schema::BucketizeOptions>().boundaries());
  const std::vector<double> boundaries(given.begin(), given.end());
  const DType dtype = op[0]->dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  Value* steps = op.b.constant(Tensor::ofReals(dtype, {std::ssize(boundaries)}, boundaries));
  const Expr passed = op[0].cast(dtype).unsqueeze({-1}).binary(Binary::GreaterEqual, steps);
  return {passed.cast(DType::Int32).reduce(Reduce::Sum, {op[0]->rank()}, false)};
}

// The range is shifted until zero lies on the grid.
Values readFakeQuant(const Reading& op) {
  const auto& options = op.options<schema::FakeQuantOptions>();
  if (options.num_bits() < 2 || options.num_bits() > 16 || !(options.min() < options.max()))
    invalid("its range or width is empty");
  if (options.narrow_range()) return passThrough(op);
  const auto steps = static_cast<float>((1 << options.num_bits()) - 1);
  const float scale = (options.max() - options.min()) / steps;
  const float zero = std::round(std::clamp(-options.min() / scale, 0.0F, steps));
  const float low = -zero * scale;
  const Expr position = (op[0].clip({low, (steps - zero) * scale}) - low) * (1 / scale);
  return {(position + 0.5).unary(Unary::Floor) * scale + low};
}

Values readCast(const Reading& op) { return {op.plain(0).cast(op.resultType())}; }

Values readBitcast(const Reading& op) {
  if (byteSize(op.resultType()) != byteSize(op[0]->dtype())) return passThrough(op);
  return {op[0].apply(Reinterpret{op.resultType()})};
}

Values readQuantize(const Reading& op) {
  const Element to = op.file->typeOf(op.outputTensor(0)).element;
  if (!to.isQuantized()) invalid("its result has no scale");
  return {op[0].apply(Quantize{to})};
}

Values readDequantize(const Reading& op) {
  return {op[0]->element() == DType::Float32 ? op[0] : op[0].apply(Dequantize())};
}

// Sparse constants are read as dense ones.
Values readDensify(const Reading& op) { return {op[0]}; }

}  // namespace

OperatorReaders elementwiseReaders() {
  OperatorReaders readers{
      {GELU, 1, 1, readGelu},           {LEAKY_RELU, 1, 1, readLeakyRelu}, {ADD_N, 1, anyNumber, readAddN},
      {SELECT, 3, 3, readSelect},       {SELECT_V2, 3, 3, readSelect},     {ZEROS_LIKE, 1, 1, readZerosLike},
      {BUCKETIZE, 1, 1, readBucketize}, {FAKE_QUANT, 1, 1, readFakeQuant}, {CAST, 1, 1, readCast},
      {BITCAST, 1, 1, readBitcast},     {QUANTIZE, 1, 1, readQuantize},    {DEQUANTIZE, 1, 1, readDequantize},
      {DENSIFY, 1, 1, readDensify},
  };
  for (const auto& row : unaryCodes) readers.push_back({row.code, 1, 1, readUnary});
  for (const auto& row : clipCodes) readers.push_back({row.code, 1, 1, readClip});
  for (const auto& row : binaryCodes) readers.push_back({row.code, 2, 2, readBinary});
  return readers;
}

}  // namespace ferry::tflite
