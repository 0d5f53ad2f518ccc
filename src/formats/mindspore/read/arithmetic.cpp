// Primitives on one element at a time, and changes of element type.
#include <cmath>
#include <utility>

#include "formats/mindspore/data_types.h"
#include "formats/mindspore/read/reading.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

template <Unary::Kind Which>
Values readUnary(const Reading& r) {
  return {r.input().unary(Which)};
}

template <Binary::Kind Which>
Values readBinary(const Reading& r) {
  return {r.input(0).binary(Which, r.input(1))};
}

template <Binary::Kind Which>
Values readFused(const Reading& r) {
  return {r.activated(Binary{Which}, r.inputs(), r.attributes<fb::Fused>().activation())};
}

Values readActivation(const Reading& r) {
  const auto& a = r.attributes<fb::Activation>();
  const Expr x = r.input();
  switch (a.function()) {
    case fb::Function::Elu: return {elu(x, a.alpha())};
    case fb::Function::LeakyRelu: return {x.apply(LeakyRelu{a.alpha()})};
    case fb::Function::HardTanh: return {x.clip({a.min(), a.max()})};
    case fb::Function::Gelu: return {x.unary(a.approximate() ? Unary::GeluTanh : Unary::Gelu)};
    default: return {applyFunction(x, a.function())};
  }
}

Values readClip(const Reading& r) {
  if (r.has(2)) return {r.input().binary(Binary::Max, r.input(1)).binary(Binary::Min, r.input(2))};
  const auto& a = r.attributes<fb::Clip>();
  return {r.input().clip({a.min(), a.max()})};
}

Expr combined(const Reading& r, Binary::Kind kind) {
  Expr result = r.input();
  for (size_t slot = 1; r.has(slot); ++slot) result = result.binary(kind, r.input(slot));
  return result;
}

Values readEltwise(const Reading& r) {
  switch (r.attributes<fb::Eltwise>().mode()) {
    case fb::EltwiseMode::Product: return {combined(r, Binary::Mul)};
    case fb::EltwiseMode::Sum: return {combined(r, Binary::Add)};
    case fb::EltwiseMode::Maximum: return {combined(r, Binary::Max)};
  }
  invalid("its mode is unknown");
}

Values readExp(const Reading& r) {
  const auto& a = r.attributes<fb::Exp>();
  const double logOfBase = a.base() == -1 ? 1 : std::log(a.base());
  return {(r.input() * (a.scale() * logOfBase) + a.shift() * logOfBase).unary(Unary::Exp)};
}

Values readPow(const Reading& r) {
  const auto& a = r.attributes<fb::Pow>();
  return {(r.input() * a.scale() + a.shift()).binary(Binary::Pow, r.input(1).cast(r.input()->dtype()))};
}

// Whatever the slopes' shape, they run along the last axis.
Values readPRelu(const Reading& r) { return {r.input().binary(Binary::PRelu, r.input(1).reshape({-1}))}; }

Values readScale(const Reading& r) {
  const auto& a = r.attributes<fb::Scale>();
  const Expr x = r.input();
  const auto aligned = [&](const Expr& factor) {
    if (factor->rank() == 0) return factor;
    const int64_t following = x->rank() - resolveAxis(a.axis(), x->rank()) - factor->rank();
    if (following < 0) invalid("a scale of shape ", factor->shape(), " does not fit at axis ", a.axis());
    return factor.reshape(joined(factor->shape(), Shape(following, 1)));
  };
  if (!r.has(2)) return {r.activated(Binary{Binary::Mul}, {x, aligned(r.input(1))}, a.activation())};
  // The product has no scale of its own, so it stays in floats.
  const std::vector<Element> results = std::exchange(r.b.quantizedResults, {});
  const Expr product = x * aligned(r.input(1));
  r.b.quantizedResults = results;
  return {r.activated(Binary{Binary::Add}, {product, aligned(r.input(2))}, a.activation())};
}

Values readGlu(const Reading& r) {
  const Expr x = r.input();
  const int64_t axis = resolveAxis(r.attributes<fb::Glu>().axis(), x->rank());
  const Dim half = floorDiv(x->dim(axis), 2);
  return {x.narrow(axis, 0, half) * x.narrow(axis, half, half).unary(Unary::Sigmoid)};
}

// The runtime holds every float in 32 bits.
Values readCast(const Reading& r) {
  const DType to = dtypeOf(r.size(1).value());
  if (to == DType::Other) unsupported("we do not know the type that it casts to");
  return {r.input().cast(isFloat(to) ? DType::Float32 : to)};
}

// Integers with scale 1 and zero point 0 may be listed as plain ones.
Values readQuantCast(const Reading& r) {
  const auto withUnitScale = [](DType dtype) { return Element(dtype, {{1}, {0}}); };
  Expr x = r.input();
  if (isInteger(x->dtype()) && !x->isQuantized()) x = x.apply(Reinterpret{withUnitScale(x->dtype())});
  const DType to = dtypeOf(r.attributes<fb::QuantCast>().to());
  if (isFloat(to)) return {x->isQuantized() ? x.apply(Dequantize()) : x};
  if (!isInteger(to) || r.outputCount() != 1) invalid("it must give one tensor of numbers");
  if (const Element& result = r.b.quantizedResults[0]; result.isQuantized()) return {x.apply(Quantize{result})};
  return {x.apply(Quantize{withUnitScale(to)}).apply(Reinterpret{to})};
}

Values readIdentity(const Reading& r) { return {r.input()}; }

}  // namespace

std::vector<Respelling> arithmeticRespellings() {
  return {
      {Kind::Abs, readUnary<Unary::Abs>},
      {Kind::Ceil, readUnary<Unary::Ceil>},
      {Kind::Cos, readUnary<Unary::Cos>},
      {Kind::Erf, readUnary<Unary::Erf>},
      {Kind::Floor, readUnary<Unary::Floor>},
      {Kind::Log, readUnary<Unary::Log>},
      {Kind::LogicalNot, readUnary<Unary::Not>},
      {Kind::Neg, readUnary<Unary::Neg>},
      {Kind::Reciprocal, readUnary<Unary::Reciprocal>},
      {Kind::Round, readUnary<Unary::Round>},
      {Kind::Rsqrt, readUnary<Unary::Rsqrt>},
      {Kind::Sin, readUnary<Unary::Sin>},
      {Kind::Sqrt, readUnary<Unary::Sqrt>},
      {Kind::Square, readUnary<Unary::Square>},
      {Kind::AddFusion, readFused<Binary::Add>},
      {Kind::DivFusion, readFused<Binary::Div>},
      {Kind::MulFusion, readFused<Binary::Mul>},
      {Kind::SubFusion, readFused<Binary::Sub>},
      {Kind::BiasAdd, readBinary<Binary::Add>},
      {Kind::Equal, readBinary<Binary::Equal>},
      {Kind::FloorDiv, readBinary<Binary::FloorDiv>},
      {Kind::FloorMod, readBinary<Binary::FloorMod>},
      {Kind::Greater, readBinary<Binary::Greater>},
      {Kind::GreaterEqual, readBinary<Binary::GreaterEqual>},
      {Kind::Less, readBinary<Binary::Less>},
      {Kind::LessEqual, readBinary<Binary::LessEqual>},
      {Kind::LogicalAnd, readBinary<Binary::And>},
      {Kind::LogicalOr, readBinary<Binary::Or>},
      {Kind::Maximum, readBinary<Binary::Max>},
      {Kind::Minimum, readBinary<Binary::Min>},
      {Kind::Mod, readBinary<Binary::TruncMod>},
      {Kind::NotEqual, readBinary<Binary::NotEqual>},
      {Kind::RealDiv, readBinary<Binary::Div>},
      {Kind::SquaredDifference, readBinary<Binary::SquaredDifference>},
      {Kind::Activation, readActivation},
      {Kind::AddN, [](const Reading& r) -> Values { return {combined(r, Binary::Add)}; }},
      {Kind::Cast, readCast},
      {Kind::Clip, readClip},
      {Kind::Depend, readIdentity},
      {Kind::Dropout, readIdentity},
      {Kind::DynamicQuant, readIdentity},  // the product that follows is computed in floats
      {Kind::Eltwise, readEltwise},
      {Kind::Elu, [](const Reading& r) -> Values { return {elu(r.input(), r.attributes<fb::Slope>().slope())}; }},
      {Kind::ExpFusion, readExp},
      {Kind::GLU, readGlu},
      {Kind::IsFinite,
       [](const Reading& r) -> Values { return {r.input().unary(Unary::Abs).binary(Binary::Less, Clamp::unbounded)}; }},
      {Kind::LeakyRelu,
       [](const Reading& r) -> Values { return {r.input().apply(LeakyRelu{r.attributes<fb::Slope>().slope()})}; }},
      {Kind::Log1p, [](const Reading& r) -> Values { return {(r.input() + 1).unary(Unary::Log)}; }},
      {Kind::PowFusion, readPow},
      {Kind::PReLUFusion, readPRelu},
      {Kind::QuantDTypeCast, readQuantCast},
      {Kind::ScaleFusion, readScale},
  };
}

}  // namespace ferry::mindspore
