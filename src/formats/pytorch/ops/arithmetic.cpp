// Elementwise ops of several operands, each a tensor or a number. Python's operators on sizes are among them.
#include <cmath>
#include <tuple>

#include "formats/pytorch/ops/table.h"

namespace ferry::pytorch {
namespace {

// Arithmetic on bools is logic.
Binary::Kind onBools(Binary::Kind kind) {
  const Binary op{kind};
  if (op.isAnyOf({Binary::Add, Binary::Max, Binary::BitOr})) return Binary::Or;
  if (op.isAnyOf({Binary::Mul, Binary::Min, Binary::BitAnd})) return Binary::And;
  return kind == Binary::BitXor ? Binary::Xor : kind;
}

Expr combined(const Expr& x, Binary::Kind kind, const Expr& y) {
  return x.binary(x->dtype() == DType::Bool ? onBools(kind) : kind, y);
}

Expr binary(const Reading& n) { return combined(n.promoted(0), n.variant<Binary::Kind>(), n.promoted(1)); }

Expr timesAlpha(const Reading& n, const Expr& x) {
  return n.find("alpha") ? combined(x, Binary::Mul, n.promoted("alpha")) : x;
}

Expr addOrSubtract(const Reading& n) {
  return combined(n.promoted(0), n.variant<Binary::Kind>(), timesAlpha(n, n.promoted(1)));
}

// PyTorch floors the exact quotient and not the rounded one, so 1 // 0.1 is 9.
Expr floorDivide(const Reading& n) {
  const Expr x = n.promoted(0);
  const Expr y = n.promoted(1);
  const std::optional<double> divisor = y->constant() ? y->constant()->uniformValue() : std::nullopt;
  if (!isFloat(x->dtype()) || (divisor && *divisor == std::floor(*divisor))) return x.binary(Binary::FloorDiv, y);
  return ((x - x.binary(Binary::FloorMod, y)) / y).unary(Unary::Round);
}

Expr divide(const Reading& n) {
  enum class Rounding : uint8_t { None, Trunc, Floor };
  const auto rounding = n.choice<Rounding>("rounding_mode", {"", "trunc", "floor"});
  if (rounding == Rounding::Floor) return floorDivide(n);
  const Expr y = n.promoted(0) / n.promoted(1);
  return rounding == Rounding::Trunc ? truncated(y) : y;
}

// Products keep a power of a size a formula.
Expr power(const Reading& n) {
  constexpr double mostFactors = 4;
  const Expr x = n.promoted(0);
  const double factors = isInteger(x->dtype()) && n.item(1).kind == Item::Number ? n.real(1) : 0;
  if (factors < 1 || factors > mostFactors) return x.binary(Binary::Pow, n.promoted(1));
  Expr y = x;
  for (int count = 1; count < factors; ++count) y = y * x;
  return y;
}

// A number is rounded to half precision before it meets such a tensor.
Expr compare(const Reading& n) {
  const DType common = commonType(n);
  const bool isRounded = isHalf(n.item(0).dtype) && n.item(1).kind == Item::Number;
  const Expr other = isRounded ? n[1].cast(n.item(0).dtype) : n[1];
  return n[0].cast(common).binary(n.variant<Binary::Kind>(), other.cast(common));
}

Expr logical(const Reading& n) {
  return n[0].cast(DType::Bool).binary(n.variant<Binary::Kind>(), n[1].cast(DType::Bool));
}

Expr isIn(const Reading& n) {
  const DType common = commonType(n);
  const Expr isSame = n[0].cast(common).unsqueeze({-1}).binary(Binary::Equal, n[1].cast(common).reshape({-1}));
  const Expr isFound = isSame.reduce(Reduce::Any, {-1}, false);
  return n.flag("invert") ? isFound.unary(Unary::Not) : isFound;
}

Values where(const Reading& n) {
  const Expr condition = n[0].cast(DType::Bool);
  if (n.call.arguments.size() == 1) return coordinatesWhere(condition);
  return {condition.select(n.promoted(1), n.promoted(2))};
}

Expr addScaled(const Reading& n) {
  return n.promoted(0) + n.promoted(1).binary(n.variant<Binary::Kind>(), n.promoted(2)) * n.promoted("value", 1);
}

}  // namespace

// Floats outrank integers, and those bools. Among their like, tensors with axes outrank scalar tensors, and those
// numbers. Only then does the width count.
DType commonType(const Reading& n) {
  const auto standingOf = [&](size_t index) {
    const DType dtype = n[index]->dtype();
    const int category = isFloat(dtype) ? 2 : int{dtype != DType::Bool};
    const int form = n.item(index).kind != Item::Tensor ? 0 : n[index]->rank() == 0 ? 1 : 2;
    return std::tuple(category, form, byteSize(dtype));
  };
  const size_t winner = standingOf(1) > standingOf(0) ? 1 : 0;
  const DType dtype = n[winner]->dtype();
  if (standingOf(0) == standingOf(1) && dtype != n[1]->dtype()) return DType::Int32;  // signed and unsigned
  const bool isDefaultFloat =
      isFloat(dtype) && n.item(winner).kind != Item::Tensor && n.item(1 - winner).kind == Item::Tensor;
  return isDefaultFloat ? DType::Float32 : dtype;
}

Rows arithmeticRows() {
  static const Row rows[] = {
      {"add _operator.add", addOrSubtract, Binary::Add},
      {"sub subtract _operator.sub", addOrSubtract, Binary::Sub},
      {"rsub", [](const Reading& n) { return n.promoted(1) - timesAlpha(n, n.promoted(0)); }},
      {"mul multiply _operator.mul", binary, Binary::Mul},
      {"div divide true_divide _operator.truediv", divide},
      {"floor_divide _operator.floordiv", floorDivide},
      {"remainder _operator.mod", binary, Binary::FloorMod},
      {"fmod", binary, Binary::TruncMod},
      {"pow _operator.pow", power},
      {"maximum torch.sym_max", binary, Binary::Max},
      {"minimum torch.sym_min", binary, Binary::Min},
      {"atan2", binary, Binary::Atan2},
      {"addcmul", addScaled, Binary::Mul},
      {"addcdiv", addScaled, Binary::Div},
      {"lerp", [](const Reading& n) { return n[0] + (n[1] - n[0]) * n.promoted(2); }},

      {"bitwise_and __and__ _operator.and_", binary, Binary::BitAnd},
      {"bitwise_or __or__ _operator.or_", binary, Binary::BitOr},
      {"bitwise_xor __xor__", binary, Binary::BitXor},
      {"bitwise_left_shift __lshift__", binary, Binary::ShiftLeft},
      {"bitwise_right_shift __rshift__", binary, Binary::ShiftRight},
      {"logical_and", logical, Binary::And},
      {"logical_or", logical, Binary::Or},
      {"logical_xor", logical, Binary::Xor},

      {"eq _operator.eq", compare, Binary::Equal},
      {"ne not_equal _operator.ne", compare, Binary::NotEqual},
      {"lt less _operator.lt", compare, Binary::Less},
      {"le less_equal _operator.le", compare, Binary::LessEqual},
      {"gt greater _operator.gt", compare, Binary::Greater},
      {"ge greater_equal _operator.ge", compare, Binary::GreaterEqual},
      {"isin", isIn},

      {"where torch.sym_ite", where},
      {"masked_fill", [](const Reading& n) { return n[1].select(n.promoted(2), n[0]); }},
  };
  return rows;
}

}  // namespace ferry::pytorch
