// Arithmetic, comparisons, activations and casts.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "formats/onnx/read/reading.h"
#include "ops/conversion.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::onnx {
namespace {

Expr unary(const Reading& n) { return n[0].unary(n.variant<Unary::Kind>()); }

// Before opset 7 the second operand's axes start at `axis`, instead of ending with the first one's.
Expr startingAt(const Expr& y, int64_t axis, int64_t rank) {
  Shape shape = y->shape();
  if (elementCount(shape) == 1) return y.reshape({});
  while (resolveAxis(axis, rank) + std::ssize(shape) < rank) shape.emplace_back(1);
  return y.reshape(shape);
}

Expr binary(const Reading& n) {
  const bool isPlaced = n.opset < 7 && n.flag("broadcast") && n.has("axis");
  return n[0].binary(n.variant<Binary::Kind>(), isPlaced ? startingAt(n[1], n.integer("axis"), n[0]->rank()) : n[1]);
}

Expr variadic(const Reading& n) {
  Expr result = n[0];
  for (size_t i = 1; i < n.inputCount(); ++i) result = result.binary(n.variant<Binary::Kind>(), n[i]);
  return result;
}

Expr mean(const Reading& n) { return variadic(n.with(n.inputs(), Binary::Add)) / n.inputCount(); }

Expr power(const Reading& n) {
  const DType dtype = n[0]->dtype();
  const DType working = isFloat(dtype) || !isFloat(n[1]->dtype()) ? dtype : n[1]->dtype();
  return binary(n.with({n[0].cast(working), n[1].cast(working)}, Binary::Pow)).cast(dtype);
}

Expr modulo(const Reading& n) { return n[0].binary(n.flag("fmod") ? Binary::TruncMod : Binary::FloorMod, n[1]); }

// An amount that is negative, or the type's width or more, shifts every bit out.
Expr shift(const Reading& n) {
  const bool isRight = n.choice<bool>("direction", {"LEFT", "RIGHT"});
  const Binary::Kind direction = isRight ? Binary::ShiftRight : Binary::ShiftLeft;
  const auto width = static_cast<double>(8 * byteSize(n[0]->dtype()));
  const bool isSigned = !isUnsigned(n[0]->dtype());
  Expr isInRange = n[1].binary(Binary::Less, width);
  if (isSigned) isInRange = isInRange.binary(Binary::And, n[1].binary(Binary::GreaterEqual, 0.0));
  if (isInRange->constant() && isInRange->constant()->uniformValue() == 1) return n[0].binary(direction, n[1]);
  const Expr shifted = n[0].binary(direction, isInRange.select(n[1], n[1].like(width - 1)));
  return isRight && isSigned ? shifted : isInRange.select(shifted, shifted.like(0));
}

Expr prelu(const Reading& n) {
  const bool isPerChannel = n.opset < 7 && n[1]->rank() == 1 && n[0]->rank() > 1;
  return n[0].binary(Binary::PRelu, isPerChannel ? startingAt(n[1], 1, n[0]->rank()) : n[1]);
}

Expr clip(const Reading& n) {
  Expr x = n[0];
  Clamp range{n.real("min", lowestOf(x->dtype())), n.real("max", highestOf(x->dtype()))};
  const auto isKnown = [&](size_t index) { return !n.hasData(index) || n[index]->constant(); };
  if (!isKnown(1) || !isKnown(2)) {
    if (n.hasData(1)) x = x.binary(Binary::Max, n[1].reshape({}));
    return n.hasData(2) ? x.binary(Binary::Min, n[2].reshape({})) : x;
  }
  range = {n.real(1, range.min), n.real(2, range.max)};
  // A bound at the end of the type's range affects only infinities. It is dropped for integers, and from Clip(x, 0),
  // which exporters write for a Relu.
  if (!isFloat(x->dtype()) && range.min == lowestOf(x->dtype())) range.min = -Clamp::unbounded;
  if ((!isFloat(x->dtype()) || range.min == 0) && range.max == highestOf(x->dtype())) range.max = Clamp::unbounded;
  return x.clip({std::min(range.min, range.max), range.max});
}

Expr readElu(const Reading& n) { return elu(n[0], n.real("alpha", 1)); }

Expr selu(const Reading& n) {
  return elu(n[0], n.real("alpha", 1.67326319217681884765625)) * n.real("gamma", 1.05070102214813232421875);
}

Expr hardSigmoid(const Reading& n) {
  const double alpha = n.real("alpha", 0.2);
  const double beta = n.real("beta", 0.5);
  if (std::abs((alpha * 6) - 1) < 4 * FLT_EPSILON && beta == 0.5) return n[0].unary(Unary::HardSigmoid);
  return (n[0] * alpha + beta).clip({0, 1});
}

Expr swishWith(const Expr& x, double alpha) {
  return alpha == 1 ? x.unary(Unary::Swish) : x * (x * alpha).unary(Unary::Sigmoid);
}

Expr gelu(const Reading& n) {
  return n[0].unary(n.choice<bool>("approximate", {"none", "tanh"}) ? Unary::GeluTanh : Unary::Gelu);
}

Expr thresholdedRelu(const Reading& n) {
  return n[0].binary(Binary::Greater, n.real("alpha", 1)).select(n[0], n[0].like(0));
}

Expr shrink(const Reading& n) {
  const Expr x = isFloat(n[0]->dtype()) ? n[0] : n[0].cast(DType::Float32);
  const double bias = n.real("bias", 0);
  const double threshold = n.real("lambd", 0.5);
  const Expr upper = x.binary(Binary::Greater, threshold).select(x - bias, x.like(0));
  return x.binary(Binary::Less, -threshold).select(x + bias, upper).cast(n[0]->dtype());
}

Expr isInfinite(const Reading& n) {
  const bool positive = n.flag("detect_positive", true);
  const bool negative = n.flag("detect_negative", true);
  if (!positive && !negative) return filled(n.b, n[0]->shape(), 0, DType::Bool);
  const Expr x = positive && negative ? n[0].unary(Unary::Abs) : n[0];
  return x.binary(Binary::Equal, positive ? Clamp::unbounded : -Clamp::unbounded);
}

Values dropout(const Reading& n) {
  if (n.hasData(2) && n.flag(2) && n.real(1, 0.5) != 0)
    invalid("it drops elements as in a training graph; export the model in evaluation mode");
  if (!n.gives(1)) return {n[0]};
  return {n[0], filled(n.b, n[0]->shape(), 1, n.opset < 10 ? n[0]->dtype() : DType::Bool)};
}

}  // namespace

Respellings elementwiseRespellings() {
  static const Respelling rows[] = {
      {"Abs", unary, Unary::Abs},
      {"Acos", unary, Unary::Acos},
      {"Acosh", unary, Unary::Acosh},
      {"Asin", unary, Unary::Asin},
      {"Asinh", unary, Unary::Asinh},
      {"Atan", unary, Unary::Atan},
      {"Atanh", unary, Unary::Atanh},
      {"BitwiseNot", unary, Unary::BitNot},
      {"Ceil", unary, Unary::Ceil},
      {"Cos", unary, Unary::Cos},
      {"Cosh", unary, Unary::Cosh},
      {"Erf", unary, Unary::Erf},
      {"Exp", unary, Unary::Exp},
      {"Floor", unary, Unary::Floor},
      {"HardSwish", unary, Unary::HardSwish},
      {"IsNaN", unary, Unary::IsNan},
      {"Log", unary, Unary::Log},
      {"Mish", unary, Unary::Mish},
      {"Neg", unary, Unary::Neg},
      {"Not", unary, Unary::Not},
      {"Reciprocal", unary, Unary::Reciprocal},
      {"Round", unary, Unary::Round},
      {"Sigmoid", unary, Unary::Sigmoid},
      {"Sign", unary, Unary::Sign},
      {"Sin", unary, Unary::Sin},
      {"Sinh", unary, Unary::Sinh},
      {"Softplus", unary, Unary::Softplus},
      {"Sqrt", unary, Unary::Sqrt},
      {"Tan", unary, Unary::Tan},
      {"Tanh", unary, Unary::Tanh},
      {"com.microsoft.Gelu", unary, Unary::Gelu},

      {"Add", binary, Binary::Add},
      {"And", binary, Binary::And},
      {"BitwiseAnd", binary, Binary::BitAnd},
      {"BitwiseOr", binary, Binary::BitOr},
      {"BitwiseXor", binary, Binary::BitXor},
      {"Div", binary, Binary::Div},
      {"Equal", binary, Binary::Equal},
      {"Greater", binary, Binary::Greater},
      {"GreaterOrEqual", binary, Binary::GreaterEqual},
      {"Less", binary, Binary::Less},
      {"LessOrEqual", binary, Binary::LessEqual},
      {"Mul", binary, Binary::Mul},
      {"Or", binary, Binary::Or},
      {"Sub", binary, Binary::Sub},
      {"Xor", binary, Binary::Xor},
      {"Max", variadic, Binary::Max},
      {"Min", variadic, Binary::Min},
      {"Sum", variadic, Binary::Add},
      {"Mean", mean},
      {"BitShift", shift},
      {"Mod", modulo},
      {"Pow", power},
      {"Where", [](const Reading& n) { return n[0].select(n[1], n[2]); }},

      {"Celu", [](const Reading& n) { return celu(n[0], n.real("alpha", 1)); }},
      {"Clip", clip},
      {"Elu", readElu},
      {"Gelu", gelu},
      {"HardSigmoid", hardSigmoid},
      {"IsInf", isInfinite},
      {"LeakyRelu", [](const Reading& n) { return n[0].apply(LeakyRelu{n.real("alpha", 0.01)}); }},
      {"PRelu", prelu},
      {"Relu", [](const Reading& n) { return n[0].clip(Clamp::relu()); }},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Softsign", [](const Reading& n) { return n[0] / (n[0].unary(Unary::Abs) + 1); }},
      {"SwiGLU", [](const Reading& n) { return swishWith(n[0], n.real("alpha", 1)) * n[1]; }},
      {"Swish", [](const Reading& n) { return swishWith(n[0], n.real("alpha", 1)); }},
      {"ThresholdedRelu", thresholdedRelu},
      {"com.microsoft.QuickGelu", [](const Reading& n) { return swishWith(n[0], n.real("alpha", 1.702)); }},

      {"BitCast", [](const Reading& n) { return n[0].apply(Reinterpret{n.dtype("to")}); }},
      {"Cast", [](const Reading& n) { return n[0].cast(n.dtype("to")); }},
      {"CastLike", [](const Reading& n) { return n[0].cast(n[1]->dtype()); }},
      {"Dropout", dropout, Keep::Never},
      {"Identity", [](const Reading& n) { return n[0]; }},
  };
  return rows;
}

}  // namespace ferry::onnx
