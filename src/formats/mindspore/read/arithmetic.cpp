// Primitives on one element at a time, and changes of element type.
#include <cmath>
#include <utility>

#include "formats/mindspore/data_types.h"
#include "formats/mindspore/read/reading.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/dynamic_range.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

Expr readUnary(const Reading& n) { return n[0].unary(n.variant<Unary::Kind>()); }

Expr readBinary(const Reading& n) { return n[0].binary(n.variant<Binary::Kind>(), n[1]); }

Expr readFused(const Reading& n) {
  // Version 2.0.0 skips the activation of these two, which the model that they came from applies.
  const bool isSkipped = n.kind() == Kind::SubFusion || n.kind() == Kind::DivFusion;
  if (isSkipped && n.enumerated<fb::Function>("activation") != fb::Function::None)
    unsupported("it has a fused activation, which the runtime ignores");
  return n.activated(Binary{n.variant<Binary::Kind>()}, n.inputs());
}

Expr readActivation(const Reading& n) {
  const Expr x = n[0];
  switch (n.enumerated<fb::Function>("function")) {
    case fb::Function::Elu: return elu(x, n.real("alpha"));
    case fb::Function::LeakyRelu: return x.apply(LeakyRelu{n.real("alpha")});
    case fb::Function::HardTanh: return x.clip({n.real("min"), n.real("max")});
    case fb::Function::Gelu: return x.unary(n.flag("approximate") ? Unary::GeluTanh : Unary::Gelu);
    default: return applyFunction(x, n.enumerated<fb::Function>("function"));
  }
}

Expr readClip(const Reading& n) {
  if (n.has(2)) return n[0].binary(Binary::Max, n[1]).binary(Binary::Min, n[2]);
  return n[0].clip({n.real("min"), n.real("max")});
}

Expr combined(const Reading& n, Binary::Kind kind) {
  Expr result = n[0];
  for (size_t slot = 1; n.has(slot); ++slot) result = result.binary(kind, n[slot]);
  return result;
}

Expr readEltwise(const Reading& n) {
  switch (n.enumerated<fb::EltwiseMode>("mode")) {
    case fb::EltwiseMode::Product: return combined(n, Binary::Mul);
    case fb::EltwiseMode::Sum: return combined(n, Binary::Add);
    case fb::EltwiseMode::Maximum: return combined(n, Binary::Max);
  }
  invalid("its mode is unknown");
}

Expr readExp(const Reading& n) {
  const bool isNatural = n.real("base") == -1 || std::abs(std::log(n.real("base")) - 1) < 1e-6;
  if (!isNatural || (n.real("scale") != 1 && n.real("shift") != 0))
    unsupported("the runtime is wrong for a base other than e, and for a scale together with a shift");
  return (n[0] * n.real("scale") + n.real("shift")).unary(Unary::Exp);
}

Expr readPow(const Reading& n) {
  return (n[0] * n.real("scale") + n.real("shift")).binary(Binary::Pow, n[1].cast(n[0]->dtype()));
}

// The slopes run along the last axis, whatever their own shape.
Expr readPRelu(const Reading& n) { return n[0].binary(Binary::PRelu, n[1].reshape({-1})); }

Values readScale(const Reading& n) {
  const Expr x = n[0];
  const auto aligned = [&](const Expr& factor) {
    if (factor->rank() == 0) return factor;
    const int64_t following = x->rank() - n.axis("axis", x->rank()) - factor->rank();
    if (following < 0) invalid("a scale of shape ", factor->shape(), " does not fit at axis ", n.integer("axis"));
    return factor.reshape(joined(factor->shape(), Shape(following, 1)));
  };
  if (!n.has(2)) return {n.activated(Binary{Binary::Mul}, {x, aligned(n[1])})};
  // The product has no scale of its own, so it stays in floats.
  const std::vector<Element> results = std::exchange(n.b.quantizedResults, {});
  const Expr product = x * aligned(n[1]);
  n.b.quantizedResults = results;
  return {n.activated(Binary{Binary::Add}, {product, aligned(n[2])})};
}

Expr readGlu(const Reading& n) {
  const Expr x = n[0];
  const int64_t axis = n.axis("axis", x->rank());
  if (axis != x->rank() - 1) unsupported("the runtime gives it the wrong shape on any axis but the last");
  const Dim half = floorDiv(x->dim(axis), 2);
  return x.narrow(axis, 0, half) * x.narrow(axis, half, half).unary(Unary::Sigmoid);
}

// The runtime holds every float in 32 bits.
Expr readCast(const Reading& n) {
  const DType to = dtypeOf(n.size(1).value());
  if (to == DType::Other) unsupported("we do not know the type that it casts to");
  if (to == n[0]->dtype()) return n[0];
  return n[0].cast(isFloat(to) ? DType::Float32 : to);
}

// Integers with scale 1 and zero point 0 may be listed as plain ones.
Values readQuantCast(const Reading& n) {
  const auto withUnitScale = [](DType dtype) { return Element(dtype, {{1}, {0}}); };
  Expr x = n[0];
  if (isInteger(x->dtype()) && !x->isQuantized()) x = x.apply(Reinterpret{withUnitScale(x->dtype())});
  const DType to = dtypeOf(n.integer("to"));
  if (isFloat(to)) return {x->isQuantized() ? x.apply(Dequantize()) : x};
  if (!isInteger(to) || n.outputCount != 1) invalid("it must give one tensor of numbers");
  if (const Element& result = n.b.quantizedResults[0]; result.isQuantized()) return {x.apply(Quantize{result})};
  return {x.apply(Quantize{withUnitScale(to)}).apply(Reinterpret{to})};
}

Expr readIdentity(const Reading& n) { return n[0]; }

}  // namespace

std::vector<Respelling> arithmeticRespellings() {
  return {
      {Kind::Abs, readUnary, Unary::Abs},
      {Kind::Ceil, readUnary, Unary::Ceil},
      {Kind::Cos, readUnary, Unary::Cos},
      {Kind::Erf, readUnary, Unary::Erf},
      {Kind::Floor, readUnary, Unary::Floor},
      {Kind::Log, readUnary, Unary::Log},
      {Kind::Log1p, readUnary, Unary::Log1p},
      {Kind::LogicalNot, readUnary, Unary::Not},
      {Kind::Neg, readUnary, Unary::Neg},
      {Kind::Reciprocal, readUnary, Unary::Reciprocal},
      {Kind::Round, readUnary, Unary::Round},
      {Kind::Rsqrt, readUnary, Unary::Rsqrt},
      {Kind::Sin, readUnary, Unary::Sin},
      {Kind::Sqrt, readUnary, Unary::Sqrt},
      {Kind::Square, readUnary, Unary::Square},
      {Kind::AddFusion, readFused, Binary::Add},
      {Kind::DivFusion, readFused, Binary::Div},
      {Kind::MulFusion, readFused, Binary::Mul},
      {Kind::SubFusion, readFused, Binary::Sub},
      {Kind::BiasAdd, readBinary, Binary::Add},
      {Kind::Equal, readBinary, Binary::Equal},
      {Kind::FloorDiv, readBinary, Binary::FloorDiv},
      {Kind::FloorMod, readBinary, Binary::FloorMod},
      {Kind::Greater, readBinary, Binary::Greater},
      {Kind::GreaterEqual, readBinary, Binary::GreaterEqual},
      {Kind::Less, readBinary, Binary::Less},
      {Kind::LessEqual, readBinary, Binary::LessEqual},
      {Kind::LogicalAnd, readBinary, Binary::And},
      {Kind::LogicalOr, readBinary, Binary::Or},
      {Kind::Maximum, readBinary, Binary::Max},
      {Kind::Minimum, readBinary, Binary::Min},
      {Kind::Mod, readBinary, Binary::TruncMod},
      {Kind::NotEqual, readBinary, Binary::NotEqual},
      {Kind::RealDiv, readBinary, Binary::Div},
      {Kind::SquaredDifference, readBinary, Binary::SquaredDifference},
      {Kind::Activation, readActivation},
      {Kind::AddN, [](const Reading& n) { return combined(n, Binary::Add); }},
      {Kind::Cast, readCast},
      {Kind::Clip, readClip},
      {Kind::Depend, readIdentity},
      {Kind::Dropout, readIdentity},
      {Kind::DynamicQuant, [](const Reading& n) { return roundedToBytes(n[0]); }},
      {Kind::Eltwise, readEltwise},
      {Kind::Elu, [](const Reading& n) { return elu(n[0], n.real("slope")); }},
      {Kind::ExpFusion, readExp},
      {Kind::GLU, readGlu},
      {Kind::IsFinite, [](const Reading& n) { return n[0].unary(Unary::Abs).binary(Binary::Less, Clamp::unbounded); }},
      {Kind::LeakyRelu, [](const Reading& n) { return n[0].apply(LeakyRelu{n.real("slope")}); }},
      {Kind::PowFusion, readPow},
      {Kind::PReLUFusion, readPRelu},
      {Kind::QuantDTypeCast, readQuantCast},
      {Kind::ScaleFusion, readScale},
  };
}

}  // namespace ferry::mindspore
