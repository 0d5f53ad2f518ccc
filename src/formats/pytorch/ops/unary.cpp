// Functions of one tensor, and activations.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/pytorch/ops/table.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::pytorch {
namespace {

constexpr double infinity = Clamp::unbounded;

Expr unary(const Reading& n) { return n.promoted(0).unary(n.variant<Unary::Kind>()); }

Expr bitwiseNot(const Reading& n) { return n[0].unary(n[0]->dtype() == DType::Bool ? Unary::Not : Unary::BitNot); }

Expr roundToDecimals(const Reading& n) {
  const double scale = std::pow(10.0, n.real("decimals", 0));
  return (n[0] * scale).unary(Unary::Round) / scale;
}

Expr asFloat(const Expr& x) { return isFloat(x->dtype()) ? x : x.cast(DType::Float32); }

Expr isInfinite(const Reading& n) { return asFloat(n[0]).unary(Unary::Abs).binary(Binary::Equal, infinity); }
Expr isFinite(const Reading& n) { return asFloat(n[0]).unary(Unary::Abs).binary(Binary::Less, infinity); }

Expr nanToNum(const Reading& n) {
  Expr y = asFloat(n[0]);
  const auto replace = [&](const Expr& isHit, double number) { y = isHit.select(y.like(number), y); };
  const DType recorded = isFloat(n.result().dtype) ? n.result().dtype : y->dtype();
  const Expr x = y;
  replace(x.unary(Unary::IsNan), n.real("nan", 0));
  replace(x.binary(Binary::Equal, infinity), n.real("posinf", highestOf(recorded)));
  replace(x.binary(Binary::Equal, -infinity), n.real("neginf", lowestOf(recorded)));
  return isFloat(n[0]->dtype()) ? y : n[0];
}

Expr clamp(const Reading& n) {
  Expr x = n.promoted(0);
  const auto isLiteral = [&](const char* bound) { return !n.find(bound) || n.item(bound).kind == Item::Number; };
  if (isFloat(x->dtype()) && isLiteral("min") && isLiteral("max")) {
    const double highest = n.real("max", infinity);
    return x.clip({std::min(n.real("min", -infinity), highest), highest});
  }
  if (n.find("min")) x = x.binary(Binary::Max, n.promoted("min"));
  return n.find("max") ? x.binary(Binary::Min, n.promoted("max")) : x;
}

Expr readElu(const Reading& n) {
  const double inputScale = n.real("input_scale", 1);
  const double alpha = n.real("alpha", 1);
  const Expr y = inputScale == 1
                     ? elu(n[0], alpha)
                     : n[0].clip(Clamp::relu()) + (n[0].clip({.max = 0}) * inputScale).unary(Unary::Expm1) * alpha;
  return y * n.real("scale", 1);
}

Expr readCelu(const Reading& n) { return celu(n[0], n.real("alpha", 1)); }

Expr softplus(const Reading& n) {
  constexpr double usualThreshold = 20;  // beyond it, float32 cannot tell softplus(x) from x
  const double beta = n.real("beta", 1);
  const double threshold = n.real("threshold", usualThreshold);
  const Expr scaled = n[0] * beta;
  const Expr y = scaled.unary(Unary::Softplus) / beta;
  return threshold >= usualThreshold ? y : scaled.binary(Binary::Greater, threshold).select(n[0], y);
}

Expr gelu(const Reading& n) {
  return n[0].unary(n.choice<bool>("approximate", {"none", "tanh"}) ? Unary::GeluTanh : Unary::Gelu);
}

Expr glu(const Reading& n) {
  const int64_t axis = n.axis("dim", -1);
  const Dim half = floorDiv(n[0]->dim(axis), 2);
  return n[0].narrow(axis, 0, half) * n[0].narrow(axis, half, half).unary(Unary::Sigmoid);
}

Expr prelu(const Reading& n) {
  const int64_t rank = n[0]->rank();
  return n[0].binary(Binary::PRelu, rank < 2 ? n[1].reshape({}) : n[1].alongAxis(0, rank - 1));
}

Expr threshold(const Reading& n) {
  return n[0].binary(Binary::LessEqual, n.promoted("threshold")).select(n.promoted("value"), n[0]);
}

Expr hardShrink(const Reading& n) {
  return n[0].unary(Unary::Abs).binary(Binary::LessEqual, n.real("lambd", 0.5)).select(n[0].like(0), n[0]);
}

Expr softShrink(const Reading& n) { return n[0] - n[0].clip({-n.real("lambd", 0.5), n.real("lambd", 0.5)}); }

Expr logit(const Reading& n) {
  const double margin = n.real("eps", -infinity);
  if (margin > 0.5) unsupported("its eps is above 0.5");
  const Expr x = n.promoted(0).clip({margin, 1 - margin});
  return (x / (1 - x)).unary(Unary::Log);
}

}  // namespace

Expr truncated(const Expr& x) {
  return isFloat(x->dtype()) ? x.unary(Unary::Abs).unary(Unary::Floor) * x.unary(Unary::Sign) : x;
}

Rows unaryRows() {
  static const Row rows[] = {
      {"abs", unary, Unary::Abs},
      {"acos", unary, Unary::Acos},
      {"acosh", unary, Unary::Acosh},
      {"asin", unary, Unary::Asin},
      {"asinh", unary, Unary::Asinh},
      {"atan", unary, Unary::Atan},
      {"atanh", unary, Unary::Atanh},
      {"ceil", unary, Unary::Ceil},
      {"cos", unary, Unary::Cos},
      {"cosh", unary, Unary::Cosh},
      {"erf", unary, Unary::Erf},
      {"erfc", unary, Unary::Erfc},
      {"exp", unary, Unary::Exp},
      {"expm1", unary, Unary::Expm1},
      {"floor", unary, Unary::Floor},
      {"hardsigmoid", unary, Unary::HardSigmoid},
      {"hardswish", unary, Unary::HardSwish},
      {"log", unary, Unary::Log},
      {"log1p", unary, Unary::Log1p},
      {"logical_not", unary, Unary::Not},
      {"mish", unary, Unary::Mish},
      {"neg _operator.neg", unary, Unary::Neg},
      {"reciprocal", unary, Unary::Reciprocal},
      {"rsqrt", unary, Unary::Rsqrt},
      {"sigmoid", unary, Unary::Sigmoid},
      {"sign sgn", unary, Unary::Sign},
      {"silu", unary, Unary::Swish},
      {"sin", unary, Unary::Sin},
      {"sinh", unary, Unary::Sinh},
      {"sqrt torch._sym_sqrt", unary, Unary::Sqrt},
      {"square", unary, Unary::Square},
      {"tan", unary, Unary::Tan},
      {"tanh", unary, Unary::Tanh},

      {"bitwise_not", bitwiseNot},
      {"exp2", [](const Reading& n) { return (n.promoted(0) * std::numbers::ln2).unary(Unary::Exp); }},
      {"frac", [](const Reading& n) { return n[0] - truncated(n[0]); }},
      {"isfinite", isFinite},
      {"isinf", isInfinite},
      {"isnan", [](const Reading& n) { return asFloat(n[0]).unary(Unary::IsNan); }},
      {"log10", [](const Reading& n) { return n.promoted(0).unary(Unary::Log) / std::numbers::ln10; }},
      {"log2", [](const Reading& n) { return n.promoted(0).unary(Unary::Log) / std::numbers::ln2; }},
      {"logit", logit},
      {"nan_to_num", nanToNum},
      {"round", roundToDecimals},
      {"trunc fix", [](const Reading& n) { return truncated(n[0]); }},

      {"celu", readCelu},
      {"clamp clip clamp_min clamp_max", clamp},
      {"elu", readElu},
      {"gelu", gelu},
      {"glu", glu},
      {"hardshrink", hardShrink},
      {"hardtanh", [](const Reading& n) { return n[0].clip({n.real("min_val", -1), n.real("max_val", 1)}); }},
      {"leaky_relu", [](const Reading& n) { return n[0].apply(LeakyRelu{n.real("negative_slope", 0.01)}); }},
      {"log_sigmoid", [](const Reading& n) { return -(-n[0]).unary(Unary::Softplus); }},
      {"prelu", prelu},
      {"relu", [](const Reading& n) { return n[0].clip(Clamp::relu()); }},
      {"relu6", [](const Reading& n) { return n[0].clip(Clamp::relu6()); }},
      {"selu", [](const Reading& n) { return elu(n[0], 1.6732632423543772) * 1.0507009873554805; }},
      {"softplus", softplus},
      {"softshrink", softShrink},
      {"threshold", threshold},
  };
  return rows;
}

}  // namespace ferry::pytorch
