// Ops on one element at a time, and changes of element type.
#include "formats/mnn/data_types.h"
#include "formats/mnn/functions.h"
#include "formats/mnn/read/bytes.h"
#include "formats/mnn/read/reading.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::mnn {
namespace {

using fb::Kind;

Expr readUnary(const Reading& n) {
  const Expr x = n[0];
  const auto function = n.enumerated<fb::UnaryFunction>("function");
  switch (function) {
    case fb::UnaryFunction::LOG1P: return x.unary(Unary::Log1p);
    case fb::UnaryFunction::ERFC: return x.unary(Unary::Erfc);
    case fb::UnaryFunction::EXPM1: return x.unary(Unary::Expm1);
    case fb::UnaryFunction::GELU: return x.unary(Unary::GeluTanh);
    case fb::UnaryFunction::ROUND: {
      const Expr size = x.unary(Unary::Abs);
      const Expr whole = size.unary(Unary::Floor);
      return x.unary(Unary::Sign) * (whole + (size - whole).binary(Binary::GreaterEqual, 0.5).cast(x->dtype()));
    }
    default: break;
  }
  if (const std::optional<Unary::Kind> kind = meaningOf(function)) return x.unary(*kind);
  unsupported("we do not know its function, ", n.string("function"));
}

Expr combined(const Reading& n, fb::BinaryFunction function) {
  const Expr x = n[0];
  const Expr y = n[1];
  const bool onFloats = isFloat(x->dtype());
  switch (function) {
    case fb::BinaryFunction::FLOORDIV: return x.binary(Binary::FloorDiv, y);
    case fb::BinaryFunction::FLOORMOD: return x.binary(onFloats ? Binary::FloorMod : Binary::TruncMod, y);
    case fb::BinaryFunction::POW: return x.binary(Binary::Pow, y);
    case fb::BinaryFunction::LOGICALOR: return isNonZero(x).binary(Binary::Or, isNonZero(y));
    case fb::BinaryFunction::LOGICALXOR: return x.binary(Binary::NotEqual, y);
    case fb::BinaryFunction::LEFTSHIFT: return x.binary(Binary::ShiftLeft, y);
    case fb::BinaryFunction::RIGHTSHIFT: return x.binary(Binary::ShiftRight, y);
    default: break;
  }
  if (const std::optional<Binary::Kind> kind = meaningOf(function, onFloats)) return x.binary(*kind, y);
  unsupported("we do not know its function, ", n.string("function"));
}

Expr readBinary(const Reading& n) {
  const auto isRanked = [&](size_t slot) { return n[slot]->type().isRanked(); };
  if (isRanked(0) && isRanked(1) && n[0]->rank() < n[1]->rank()) n.giveFormat(n.formatOf(1));
  const Expr result = combined(n, n.enumerated<fb::BinaryFunction>("function"));
  if (result->dtype() == DType::Bool) return result.cast(DType::Int32);
  return n.integer("activation") == 1 ? result.clip(Clamp::relu()) : result;
}

Expr readEltwise(const Reading& n) {
  const std::vector<double> coefficients = n.reals("coefficients");
  if (coefficients.size() >= 2 && (coefficients[0] != 1 || coefficients[1] != 0))
    unsupported("the runtime cannot run it with coefficients");
  const auto kind = static_cast<size_t>(n.integer("mode"));
  constexpr std::array kinds{Binary::Mul, Binary::Add, Binary::Max, Binary::Sub};
  if (kind >= kinds.size()) invalid("its mode is unknown");
  Expr result = n[0];
  for (size_t slot = 1; coefficients.size() < 2 && n.has(slot); ++slot) result = result.binary(kinds[kind], n[slot]);
  return result;
}

Expr readRelu(const Reading& n) {
  const double slope = n.real("slope", 0);
  return slope == 0 ? n[0].clip(Clamp::relu()) : n[0].apply(LeakyRelu{slope});
}

Expr perChannel(const Reading& n, size_t slot) {
  return n[slot].alongAxis(channelAxis(n.layout(), n[0]->rank()), n[0]->rank());
}

Expr readScale(const Reading& n) {
  const Expr scaled = n[0] * perChannel(n, 1);
  return n.has(2) ? scaled + perChannel(n, 2) : scaled;
}

Expr readSelect(const Reading& n) {
  n.giveFormat(n.formatOf(1));
  return isNonZero(n[0]).select(n[1], n[2]);
}

Expr readCast(const Reading& n) {
  const auto to = n.enumerated<fb::DataType>("to");
  if (Value* bytes = decodedBytes(n[0], dtypeOf(to))) return {n.b, bytes};
  return (to == fb::DataType::Bool ? isNonZero(n[0]) : n[0]).cast(dtypeOf(to));
}

}  // namespace

std::vector<Respelling> arithmeticRespellings() {
  return {
      {Kind::BinaryOp, readBinary},
      {Kind::Cast, readCast},
      {Kind::CastLike, [](const Reading& n) { return n[0].cast(n[1]->dtype()); }},
      {Kind::ELU, [](const Reading& n) { return elu(n[0], n.real("alpha")); }},
      {Kind::Eltwise, readEltwise},
      {Kind::PReLU, [](const Reading& n) { return n[0].binary(Binary::PRelu, perChannel(n, 1)); }},
      {Kind::ReLU, readRelu},
      {Kind::ReLU6, [](const Reading& n) { return n[0].clip({n.real("min", 0), n.real("max", 6)}); }},
      {Kind::Scale, readScale},
      {Kind::Select, readSelect},
      {Kind::Selu, [](const Reading& n) { return elu(n[0], n.real("alpha")) * n.real("scale"); }},
      {Kind::Sigmoid, [](const Reading& n) { return n[0].unary(Unary::Sigmoid); }},
      {Kind::TanH, [](const Reading& n) { return n[0].unary(Unary::Tanh); }},
      {Kind::Threshold,
       [](const Reading& n) { return n[0].binary(Binary::Greater, n.real("alpha")).cast(DType::Float32); }},
      {Kind::UnaryOp, readUnary},
  };
}

}  // namespace ferry::mnn
