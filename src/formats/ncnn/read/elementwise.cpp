// Layers on one element at a time.
#include <array>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "formats/ncnn/read/reading.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::ncnn {
namespace {

Expr unary(const Reading& n) { return n[0].unary(n.variant<Unary::Kind>()); }

Expr unaryOp(const Reading& n) {
  using enum Unary::Kind;
  // Log10 and Trunc hold their places with the functions that they are made of.
  constexpr std::array kinds{Abs,  Neg,   Floor, Ceil,  Square, Sqrt,       Rsqrt, Exp,  Log,   Sin,
                             Cos,  Tan,   Asin,  Acos,  Atan,   Reciprocal, Tanh,  Log,  Round, Floor,
                             Sign, Expm1, Sinh,  Asinh, Cosh,   Acosh,      Atanh, Log1p};
  const UnaryOp op = n.member("op_type", UnaryOp::Log1p);
  if (op == UnaryOp::Trunc) return n[0].binary(Binary::Less, 0.0).select(n[0].unary(Ceil), n[0].unary(Floor));
  const Expr y = n[0].unary(kinds.at(static_cast<size_t>(op)));
  return op == UnaryOp::Log10 ? y * std::numbers::log10e : y;
}

// A Mat with fewer axes stands for the other's outer ones. A vector that does not fit there stands for the last.
Expr aligned(const Expr& x, const Value* other) {
  const int64_t rank = other->rank();
  if (x->rank() >= rank) return x;
  const bool isRow = x->rank() == 2 && x->dim(1) != other->dim(1) &&
                     (x->dim(1) == other->dim(-1) || provablyDifferent(x->dim(1), other->dim(1)));
  return isRow ? withRank(x, rank) : x.unsqueeze(sequence(x->rank(), rank));
}

Expr binaryOp(const Reading& n) {
  const bool hasScalar = n.flag("with_scalar");
  const double scalar = n.real("b", 0);
  const Expr x = hasScalar ? n[0] : aligned(n[0], n[1]);
  const Expr y = hasScalar ? x.like(scalar) : aligned(n[1], n[0]);
  using enum BinaryOp;
  switch (n.member("op_type", ReverseRemainder)) {
    case Add: return x + y;
    case Sub: return x - y;
    case Mul: return x * y;
    case Div: return x / y;
    case Max: return x.binary(Binary::Max, y);
    case Min: return x.binary(Binary::Min, y);
    case Pow: return x.binary(Binary::Pow, y);
    case ReverseSub: return y - x;
    case ReverseDiv: return y / x;
    case ReversePow: return y.binary(Binary::Pow, x);
    case Atan2: return x.binary(Binary::Atan2, y);
    case ReverseAtan2: return y.binary(Binary::Atan2, x);
    case Fmod: return x.binary(Binary::TruncMod, y);
    case ReverseFmod: return y.binary(Binary::TruncMod, x);
    case LogAddExp: return x.binary(Binary::Max, y) + (-(x - y).unary(Unary::Abs)).unary(Unary::Softplus);
    case FloorDiv: return (x / y).unary(Unary::Floor);
    case ReverseFloorDiv: return (y / x).unary(Unary::Floor);
    case Remainder: return x - y * (x / y).unary(Unary::Round);
    default: return y - x * (y / x).unary(Unary::Round);
  }
}

Expr eltwise(const Reading& n) {
  constexpr std::array kinds{Binary::Mul, Binary::Add, Binary::Max};
  const Binary::Kind kind = kinds.at(n.within("op_type", 0, std::ssize(kinds) - 1));
  const std::vector<double> factors = n.reals("coeffs");
  const bool isWeighted = kind == Binary::Add && !factors.empty();
  if (isWeighted && factors.size() < n.inputCount())
    invalid("it has ", factors.size(), " coefficients for ", n.inputCount(), " inputs");
  // Only the first operand's shape counts.
  const auto term = [&](size_t index) {
    const Expr x = n[index].reshape(joined({n[index]->dim(0)}, part(n[0]->shape(), 1, n[0]->rank())));
    return isWeighted ? x * factors[index] : x;
  };
  Expr result = term(0);
  for (size_t index = 1; index < n.inputCount(); ++index) result = result.binary(kind, term(index));
  return result;
}

Expr relu(const Reading& n) {
  const double slope = n.real("slope", 0);
  return slope == 0 ? n[0].clip(Clamp::relu()) : n[0].apply(LeakyRelu{slope});
}

// A parameter cannot be infinite, so the largest float stands for no bound.
Expr clip(const Reading& n) {
  constexpr double largest = 3.4e38;
  const double low = n.real("min", -largest);
  const double high = n.real("max", largest);
  return n[0].clip({low <= -largest ? -Clamp::unbounded : low, high >= largest ? Clamp::unbounded : high});
}

Expr gate(const Reading& n) { return (n[0] * n.real("alpha", 0.2) + n.real("beta", 0.5)).clip({0, 1}); }
Expr hardSwish(const Reading& n) { return n[0] * gate(n); }
Expr gelu(const Reading& n) { return n[0].unary(n.flag("fast_gelu") ? Unary::GeluTanh : Unary::Gelu); }
Expr readElu(const Reading& n) { return elu(n[0], n.real("alpha", 0.1)); }
Expr selu(const Reading& n) { return elu(n[0], n.real("alpha", 1.67326324)) * n.real("lambda", 1.050700987); }
Expr readCelu(const Reading& n) { return celu(n[0], n.real("alpha", 1)); }
Expr dropout(const Reading& n) { return n[0] * n.real("scale", 1); }
Expr threshold(const Reading& n) { return n[0].binary(Binary::Greater, n.real("threshold", 0)).cast(DType::Float32); }

Expr shrink(const Reading& n) {
  const double bound = n.real("lambd", 0.5);
  if (bound < 0) unsupported("its lambd is negative");
  const Expr isKept = n[0].unary(Unary::Abs).binary(Binary::Greater, bound);
  return isKept.select(n[0] - n[0].unary(Unary::Sign) * n.real("bias", 0), n[0].like(0));
}

Expr gatedLinearUnit(const Reading& n) {
  const int64_t axis = n.matAxis("axis");
  const Dim half = floorDiv(n[0]->dim(axis), 2);
  return n[0].narrow(axis, 0, half) * n[0].narrow(axis, half, half).unary(Unary::Sigmoid);
}

Expr scaledAndShifted(const Reading& n) { return n[0] * n.real("scale", 1) + n.real("shift", 0); }

double logOfBase(const Reading& n) {
  const double base = n.real("base", -1);
  if (base <= 0 && base != -1) invalid("its base is ", base);
  return base == -1 ? 1 : std::log(base);
}

Expr power(const Reading& n) { return scaledAndShifted(n).binary(Binary::Pow, n.real("power", 1)); }
Expr exponential(const Reading& n) { return (scaledAndShifted(n) * logOfBase(n)).unary(Unary::Exp); }
Expr logarithm(const Reading& n) { return scaledAndShifted(n).unary(Unary::Log) * (1 / logOfBase(n)); }

// The numbers are rounded, and go on as float32.
Expr cast(const Reading& n) {
  const CastType from = n.member("type_from", CastType::BFloat16, CastType::Float32);
  const CastType to = n.member("type_to", CastType::BFloat16, CastType::Float32);
  if (from == to || (to == CastType::Float32 && from != CastType::Int8)) return n[0];
  if (to != CastType::Float16) unsupported("we can only convert a cast to float16 or back");
  return n[0].cast(DType::Float16).cast(DType::Float32);
}

void loadSlopes(Loading& n) { n.bare("slopes", {n.count("num_slope")}); }
Expr prelu(const Reading& n) { return n[0].binary(Binary::PRelu, n.perChannel("slopes")); }

void loadBias(Loading& n) { n.bare("bias", {n.count("bias_data_size")}); }
Expr biased(const Reading& n, const Expr& x) { return n.hasArray("bias") ? x + n.perChannel("bias") : x; }
Expr bias(const Reading& n) { return biased(n, n[0]); }

void loadScale(Loading& n) {
  if (n.integer("scale_data_size") == unset) return;
  n.bare("scale", {n.count("scale_data_size")});
  if (n.flag("bias_term")) n.bare("bias", {n.count("scale_data_size")});
}

Expr scale(const Reading& n) {
  if (n.hasArray("scale")) return biased(n, n[0] * n.perChannel("scale"));
  n.refuseFlags({"bias_term"});
  return n[0] * n[1].reshape(joined({n[1]->dim(0), n[0]->dim(1)}, Shape(n[0]->rank() - 2, 1)));
}

void loadDequantize(Loading& n) {
  n.bare("scale", {n.count("scale_data_size", 1)});
  if (n.flag("bias_data_size")) loadBias(n);
}

Expr dequantize(const Reading& n) {
  if (n[0]->dtype() != DType::Int32) unsupported("it reads the bits of floats as integers");
  return biased(n, n[0].cast(DType::Float32) * n.perChannel("scale"));
}

}  // namespace

std::vector<LayerType> elementwiseLayers() {
  return {{"AbsVal", unary, Unary::Abs},
          {"Bias", bias, 0, loadBias},
          {"BinaryOp", binaryOp},
          {"BNLL Softplus", unary, Unary::Softplus},
          {"Cast", cast},
          {"CELU", readCelu},
          {"Clip", clip},
          {"Dequantize", dequantize, 0, loadDequantize},
          {"Dropout", dropout},
          {"Eltwise", eltwise},
          {"ELU", readElu},
          {"Erf", unary, Unary::Erf},
          {"Exp", exponential},
          {"GELU", gelu},
          {"GLU", gatedLinearUnit},
          {"HardSigmoid", gate},
          {"HardSwish", hardSwish},
          {"Log", logarithm},
          {"Mish", unary, Unary::Mish},
          {"Power", power},
          {"PReLU", prelu, 0, loadSlopes},
          {"ReLU", relu},
          {"Scale", scale, 0, loadScale},
          {"SELU", selu},
          {"Shrink", shrink},
          {"Sigmoid", unary, Unary::Sigmoid},
          {"Swish", unary, Unary::Swish},
          {"TanH", unary, Unary::Tanh},
          {"Threshold", threshold},
          {"UnaryOp", unaryOp}};
}

}  // namespace ferry::ncnn
