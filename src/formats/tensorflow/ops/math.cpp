// Elementwise ops and reductions.
#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/conversion.h"
#include "ops/formulas/short_formulas.h"
#include "ops/random.h"

namespace ferry::tensorflow {
namespace {

Expr unary(const Reading& n) { return n[0].unary(n.variant<Unary::Kind>()); }
Expr binary(const Reading& n) { return n[0].apply(Binary{n.variant<Binary::Kind>()}, {n[1]}); }

Expr shift(const Reading& n) { return clampedShift(n.variant<Binary::Kind>(), n[0], n[1]); }

Expr zeroWhereZero(const Expr& test, const Expr& result) {
  return test.binary(Binary::Equal, 0.0).select(result.like(0), result);
}

Expr truncateDiv(const Reading& n) {
  const Expr quotient = n[0] / n[1];
  if (isInteger(quotient->dtype())) return quotient;
  return quotient.unary(Unary::Sign) * quotient.unary(Unary::Abs).unary(Unary::Floor);
}

Expr selu(const Reading& n) {
  constexpr double scale = 1.0507009873554805;
  constexpr double alpha = 1.6732632423543772;
  return elu(n[0], alpha) * scale;
}

Expr addAll(const Reading& n) {
  Expr sum = n[0];
  for (size_t i = 1; i < n.inputCount(); ++i) sum = sum + n[i];
  return sum;
}

// A vector of conditions picks whole rows.
Expr selectRows(const Reading& n) {
  const bool picksRows = n[0]->type().isRanked() && n[0]->rank() == 1;
  return (picksRows ? n[0].alongAxis(0, n[1]->rank()) : n[0]).select(n[1], n[2]);
}

Expr cast(const Reading& n) {
  const DType from = n[0]->dtype();
  const DType to = n.dtype("DstT");
  const bool losesDigits = isFloat(from) && isFloat(to) && from != to && byteSize(to) <= byteSize(from);
  if (n.flag("Truncate") && losesDigits) unsupported("it cuts digits off instead of rounding");
  return n[0].cast(to);
}

Expr bitcast(const Reading& n) {
  const DType to = n.dtype("type");
  if (byteSize(to) != byteSize(n[0]->dtype())) unsupported("it changes the size of the elements");
  return to == n[0]->dtype() ? n[0] : n[0].apply(Reinterpret{to});
}

// An axis may be named twice.
Ints reducedAxes(const Reading& n) {
  Ints axes;
  for (const int64_t axis : n.ints(1))
    if (!contains(axes, resolveAxis(axis, n[0]->rank()))) axes.push_back(resolveAxis(axis, n[0]->rank()));
  return axes;
}

Expr reduce(const Reading& n) { return n[0].reduce(n.variant<Reduce::Kind>(), reducedAxes(n), n.flag("keep_dims")); }

Expr euclideanNorm(const Reading& n) {
  return (n[0] * n[0]).reduce(Reduce::Sum, reducedAxes(n), n.flag("keep_dims")).unary(Unary::Sqrt);
}

Expr argReduce(const Reading& n) {
  const DType index = n.dtype("output_type", DType::Int64);
  const ArgReduce op{n.variant<ArgReduce::Kind>(), n.axis(1, n[0]->rank()),
                     index == DType::Int64 ? index : DType::Int32};
  return n[0].apply(op).cast(index);
}

Expr cumulativeSum(const Reading& n) {
  return n[0].apply(CumSum{n.axis(1, n[0]->rank()), n.flag("exclusive"), n.flag("reverse")});
}

Expr randomUniform(const Reading& n) {
  if (n.integer("seed", 0) != 0 || n.integer("seed2", 0) != 0)
    unsupported("no other runtime can repeat the numbers that its seed gives");
  const Expr numbers(n.b, n.b.add(RandomUniform{n.extents(0)}, {}));
  return numbers.cast(n.dtype("dtype"));
}

constexpr OpRow rows[] = {
    {"Abs", unary, Unary::Abs},
    {"Neg", unary, Unary::Neg},
    {"Sign", unary, Unary::Sign},
    {"Floor", unary, Unary::Floor},
    {"Ceil", unary, Unary::Ceil},
    {"Round Rint", unary, Unary::Round},
    {"Sqrt", unary, Unary::Sqrt},
    {"Rsqrt", unary, Unary::Rsqrt},
    {"Reciprocal Inv", unary, Unary::Reciprocal},
    {"Square", unary, Unary::Square},
    {"Exp", unary, Unary::Exp},
    {"Log", unary, Unary::Log},
    {"Sin", unary, Unary::Sin},
    {"Cos", unary, Unary::Cos},
    {"Tan", unary, Unary::Tan},
    {"Asin", unary, Unary::Asin},
    {"Acos", unary, Unary::Acos},
    {"Atan", unary, Unary::Atan},
    {"Sinh", unary, Unary::Sinh},
    {"Cosh", unary, Unary::Cosh},
    {"Tanh", unary, Unary::Tanh},
    {"Asinh", unary, Unary::Asinh},
    {"Acosh", unary, Unary::Acosh},
    {"Atanh", unary, Unary::Atanh},
    {"Erf", unary, Unary::Erf},
    {"Erfc", unary, Unary::Erfc},
    {"Expm1", unary, Unary::Expm1},
    {"Log1p", unary, Unary::Log1p},
    {"Sigmoid", unary, Unary::Sigmoid},
    {"Softplus", unary, Unary::Softplus},
    {"Elu", unary, Unary::Elu},
    {"LogicalNot", unary, Unary::Not},
    {"Invert", unary, Unary::BitNot},
    {"IsNan", unary, Unary::IsNan},
    {"Add AddV2", binary, Binary::Add},
    {"Sub", binary, Binary::Sub},
    {"Mul", binary, Binary::Mul},
    {"Div RealDiv", binary, Binary::Div},
    {"FloorDiv", binary, Binary::FloorDiv},
    {"FloorMod", binary, Binary::FloorMod},
    {"Mod TruncateMod", binary, Binary::TruncMod},
    {"Pow", binary, Binary::Pow},
    {"Minimum", binary, Binary::Min},
    {"Maximum", binary, Binary::Max},
    {"SquaredDifference", binary, Binary::SquaredDifference},
    {"Prelu", binary, Binary::PRelu},
    {"Atan2", binary, Binary::Atan2},
    {"Equal", binary, Binary::Equal},
    {"NotEqual", binary, Binary::NotEqual},
    {"Less", binary, Binary::Less},
    {"LessEqual", binary, Binary::LessEqual},
    {"Greater", binary, Binary::Greater},
    {"GreaterEqual", binary, Binary::GreaterEqual},
    {"LogicalAnd", binary, Binary::And},
    {"LogicalOr", binary, Binary::Or},
    {"BitwiseAnd", binary, Binary::BitAnd},
    {"BitwiseOr", binary, Binary::BitOr},
    {"BitwiseXor", binary, Binary::BitXor},
    {"LeftShift", shift, Binary::ShiftLeft},
    {"RightShift", shift, Binary::ShiftRight},
    {"TruncateDiv", truncateDiv},
    {"Selu", selu},
    {"Relu", [](const Reading& n) { return n[0].clip(Clamp::relu()); }},
    {"Relu6", [](const Reading& n) { return n[0].clip(Clamp::relu6()); }},
    {"LeakyRelu", [](const Reading& n) { return n[0].apply(LeakyRelu{n.real("alpha", 0.2)}); }},
    {"Softsign", [](const Reading& n) { return n[0] / (n[0].unary(Unary::Abs) + 1); }},
    {"IsInf", [](const Reading& n) { return n[0].unary(Unary::Abs).binary(Binary::Equal, Clamp::unbounded); }},
    {"IsFinite", [](const Reading& n) { return n[0].unary(Unary::Abs).binary(Binary::Less, Clamp::unbounded); }},
    {"DivNoNan", [](const Reading& n) { return zeroWhereZero(n[1], n[0] / n[1]); }},
    {"MulNoNan", [](const Reading& n) { return zeroWhereZero(n[1], n[0] * n[1]); }},
    {"Xdivy", [](const Reading& n) { return zeroWhereZero(n[0], n[0] / n[1]); }},
    {"Xlogy", [](const Reading& n) { return zeroWhereZero(n[0], n[0] * n[1].unary(Unary::Log)); }},
    {"Xlog1py", [](const Reading& n) { return zeroWhereZero(n[0], n[0] * n[1].unary(Unary::Log1p)); }},
    {"ClipByValue", [](const Reading& n) { return n[0].binary(Binary::Min, n[2]).binary(Binary::Max, n[1]); }},
    {"AddN AccumulateNV2", addAll},
    {"Select", selectRows},
    {"SelectV2", [](const Reading& n) { return n[0].select(n[1], n[2]); }},
    {"Cast", cast},
    {"Bitcast", bitcast},
    {"Sum", reduce, Reduce::Sum},
    {"Mean", reduce, Reduce::Mean},
    {"Prod", reduce, Reduce::Prod},
    {"Min", reduce, Reduce::Min},
    {"Max", reduce, Reduce::Max},
    {"All", reduce, Reduce::All},
    {"Any", reduce, Reduce::Any},
    {"EuclideanNorm", euclideanNorm},
    {"L2Loss",
     [](const Reading& n) { return (n[0] * n[0]).reduce(Reduce::Sum, sequence(0, n[0]->rank()), false) / 2; }},
    {"ArgMax", argReduce, ArgReduce::Max},
    {"ArgMin", argReduce, ArgReduce::Min},
    {"Cumsum", cumulativeSum},
    {"RandomUniform", randomUniform},
};

}  // namespace

OpRows mathRows() { return rows; }

}  // namespace ferry::tensorflow
