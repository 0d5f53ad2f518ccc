// Elementwise ops and reductions.
#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/conversion.h"
#include "ops/formulas/short_formulas.h"
#include "ops/random.h"

namespace ferry::tensorflow {
namespace {

Outputs unary(const Call& c) { return c[0].unary(static_cast<Unary::Kind>(c.variant)); }
Outputs binary(const Call& c) { return c[0].apply(Binary{static_cast<Binary::Kind>(c.variant)}, {c[1]}); }

Expr log1p(const Expr& x) { return (x + 1).unary(Unary::Log); }
Expr zeroWhereZero(const Expr& test, const Expr& result) {
  return test.binary(Binary::Equal, 0.0).select(result.like(0), result);
}

Outputs truncateDiv(const Call& c) {
  const Expr quotient = c[0] / c[1];
  if (isInteger(quotient->dtype())) return quotient;
  return quotient.unary(Unary::Sign) * quotient.unary(Unary::Abs).unary(Unary::Floor);
}

// 1 + erf(-x). GELU comes as erfc(-x * constant), and is recognised once the two signs have cancelled.
Outputs erfc(const Call& c) {
  const auto* product = c[0]->producedBy<Binary>();
  for (size_t i = 0; product && product->kind == Binary::Mul && i < 2; ++i) {
    const Node& node = *c[0]->producer();
    if (const auto* sign = node.input(i)->producedBy<Unary>(); sign && sign->kind == Unary::Neg)
      return (Expr(c.b, node.input(i)->producer()->input()) * Expr(c.b, node.input(1 - i))).unary(Unary::Erf) + 1;
  }
  return 1 - c[0].unary(Unary::Erf);
}

Outputs selu(const Call& c) {
  constexpr double scale = 1.0507009873554805;
  constexpr double alpha = 1.6732632423543772;
  return elu(c[0], alpha) * scale;
}

Outputs addAll(const Call& c) {
  Expr sum = c[0];
  for (size_t i = 1; i < c.count(); ++i) sum = sum + c[i];
  return sum;
}

// A vector of conditions picks whole rows.
Outputs selectRows(const Call& c) {
  const bool picksRows = c[0]->type().isRanked() && c[0]->rank() == 1;
  return (picksRows ? c[0].alongAxis(0, c[1]->rank()) : c[0]).select(c[1], c[2]);
}

Outputs bitcast(const Call& c) {
  const DType to = c.attributes.dtype("type");
  if (byteSize(to) != byteSize(c[0]->dtype())) unsupported("it changes the size of the elements");
  return to == c[0]->dtype() ? c[0] : c[0].apply(Reinterpret{to});
}

// An axis may be named twice.
Ints reducedAxes(const Call& c) {
  Ints axes;
  for (const int64_t axis : c.ints(1))
    if (!contains(axes, resolveAxis(axis, c[0]->rank()))) axes.push_back(resolveAxis(axis, c[0]->rank()));
  return axes;
}

Outputs reduce(const Call& c) {
  return c[0].reduce(static_cast<Reduce::Kind>(c.variant), reducedAxes(c), c.attributes.flag("keep_dims"));
}

Outputs euclideanNorm(const Call& c) {
  return (c[0] * c[0]).reduce(Reduce::Sum, reducedAxes(c), c.attributes.flag("keep_dims")).unary(Unary::Sqrt);
}

Outputs argReduce(const Call& c) {
  const DType index = c.attributes.dtype("output_type", DType::Int64);
  const ArgReduce op{static_cast<ArgReduce::Kind>(c.variant), c.axis(1, c[0]->rank()),
                     index == DType::Int64 ? index : DType::Int32};
  return c[0].apply(op).cast(index);
}

Outputs cumulativeSum(const Call& c) {
  return c[0].apply(CumSum{c.axis(1, c[0]->rank()), c.attributes.flag("exclusive"), c.attributes.flag("reverse")});
}

Outputs randomUniform(const Call& c) {
  if (c.attributes.integer("seed") != 0 || c.attributes.integer("seed2") != 0)
    unsupported("no other runtime can repeat the numbers that its seed gives");
  const Expr numbers(c.b, c.b.add(RandomUniform{c.extents(0)}, {}));
  return numbers.cast(c.attributes.dtype("dtype"));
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
    {"LeftShift", binary, Binary::ShiftLeft},
    {"RightShift", binary, Binary::ShiftRight},
    {"TruncateDiv", truncateDiv},
    {"Erfc", erfc},
    {"Selu", selu},
    {"Relu", [](const Call& c) -> Outputs { return c[0].clip(Clamp::relu()); }},
    {"Relu6", [](const Call& c) -> Outputs { return c[0].clip(Clamp::relu6()); }},
    {"LeakyRelu", [](const Call& c) -> Outputs { return c[0].apply(LeakyRelu{c.attributes.real("alpha", 0.2)}); }},
    {"Softsign", [](const Call& c) -> Outputs { return c[0] / (c[0].unary(Unary::Abs) + 1); }},
    {"Log1p", [](const Call& c) -> Outputs { return log1p(c[0]); }},
    {"Expm1", [](const Call& c) -> Outputs { return c[0].unary(Unary::Exp) - 1; }},
    {"IsInf", [](const Call& c) -> Outputs { return c[0].unary(Unary::Abs).binary(Binary::Equal, Clamp::unbounded); }},
    {"IsFinite",
     [](const Call& c) -> Outputs { return c[0].unary(Unary::Abs).binary(Binary::Less, Clamp::unbounded); }},
    {"DivNoNan", [](const Call& c) -> Outputs { return zeroWhereZero(c[1], c[0] / c[1]); }},
    {"MulNoNan", [](const Call& c) -> Outputs { return zeroWhereZero(c[1], c[0] * c[1]); }},
    {"Xdivy", [](const Call& c) -> Outputs { return zeroWhereZero(c[0], c[0] / c[1]); }},
    {"Xlogy", [](const Call& c) -> Outputs { return zeroWhereZero(c[0], c[0] * c[1].unary(Unary::Log)); }},
    {"Xlog1py", [](const Call& c) -> Outputs { return zeroWhereZero(c[0], c[0] * log1p(c[1])); }},
    {"ClipByValue", [](const Call& c) -> Outputs { return c[0].binary(Binary::Min, c[2]).binary(Binary::Max, c[1]); }},
    {"AddN AccumulateNV2", addAll},
    {"Select", selectRows},
    {"SelectV2", [](const Call& c) -> Outputs { return c[0].select(c[1], c[2]); }},
    {"Cast", [](const Call& c) -> Outputs { return c[0].cast(c.attributes.dtype("DstT")); }},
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
     [](const Call& c) -> Outputs { return (c[0] * c[0]).reduce(Reduce::Sum, sequence(0, c[0]->rank()), false) / 2; }},
    {"ArgMax", argReduce, ArgReduce::Max},
    {"ArgMin", argReduce, ArgReduce::Min},
    {"Cumsum", cumulativeSum},
    {"RandomUniform", randomUniform},
};

}  // namespace

OpRows mathRows() { return rows; }

}  // namespace ferry::tensorflow
