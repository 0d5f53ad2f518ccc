// Ops on one element at a time. ncnn has no comparisons and no choice, so these are arithmetic on zeros and ones.
#include <algorithm>
#include <array>
#include <cmath>

#include "formats/ncnn/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/binary.h"
#include "ops/unary.h"
#include "rewrite/analysis/exactness.h"
#include "rewrite/analysis/float_range.h"

namespace ferry::ncnn {
namespace {

constexpr auto functions = std::to_array<std::pair<Unary::Kind, UnaryOp>>({
    {Unary::Abs, UnaryOp::Abs},
    {Unary::Neg, UnaryOp::Neg},
    {Unary::Floor, UnaryOp::Floor},
    {Unary::Ceil, UnaryOp::Ceil},
    {Unary::Round, UnaryOp::Round},
    {Unary::Square, UnaryOp::Square},
    {Unary::Sqrt, UnaryOp::Sqrt},
    {Unary::Rsqrt, UnaryOp::Rsqrt},
    {Unary::Reciprocal, UnaryOp::Reciprocal},
    {Unary::Sin, UnaryOp::Sin},
    {Unary::Cos, UnaryOp::Cos},
    {Unary::Tan, UnaryOp::Tan},
    {Unary::Asin, UnaryOp::Asin},
    {Unary::Acos, UnaryOp::Acos},
    {Unary::Atan, UnaryOp::Atan},
});

Spelled unary(Speller& out, const Node& node) {
  const Unary::Kind kind = node.as<Unary>()->kind;
  Term* x = operand(out, node.input());
  for (const auto& [member, function] : functions)
    if (member == kind) return apply(out, function, x);
  const Attributes hard{{"alpha", 1.0 / 6}, {"beta", 0.5}};
  switch (kind) {
    case Unary::Exp: return layer(out, "Exp", x);  // UnaryOp's stops at 2.4e38
    case Unary::Log: return layer(out, "Log", x);  // UnaryOp's is NaN at zero
    case Unary::Tanh: return layer(out, "TanH", x);
    case Unary::Erf: return layer(out, "Erf", x);
    case Unary::Sigmoid: return layer(out, "Sigmoid", x);
    case Unary::Swish: return layer(out, "Swish", x);
    case Unary::Mish: return layer(out, "Mish", x);
    case Unary::HardSigmoid: return layer(out, "HardSigmoid", x, hard);
    case Unary::HardSwish: return layer(out, "HardSwish", x, hard);
    case Unary::Elu: return layer(out, "ELU", x, {{"alpha", 1.0}});
    case Unary::Gelu:
    case Unary::GeluTanh: return layer(out, "GELU", x, {{"fast_gelu", kind == Unary::GeluTanh}});
    case Unary::Not: return negated(out, x);
    case Unary::IsNan: return negated(out, isNumber(out, x));
    default: return missingOp();
  }
}

Spelled clip(Speller& out, const Node& node) {
  return clipped(out, operand(out, node.input()), node.as<Clip>()->range);
}

Spelled leakyRelu(Speller& out, const Node& node) {
  return layer(out, "ReLU", operand(out, node.input()), {{"slope", node.as<LeakyRelu>()->slope}});
}

// The node's operands in Mats of one rank. None if they need too many axes.
Terms alignedOperands(Speller& out, const Node& node) {
  const Shape shape = padded(node.output()->shape(), 1);
  const auto isWhole = [&](const Value* x) { return padded(x->shape(), std::ssize(shape)) == shape; };
  const auto isSingle = [](const Value* x) { return elementCount(x->shape()) == 1; };
  const auto leader = std::ranges::find_if(node.inputs(), [&](const Value* x) { return isWhole(x) && !weightsOf(x); });
  Term* lead = operand(out, leader == node.inputs().end() ? node.input() : *leader);

  // Without broadcasting, any Mat will do.
  const bool keepsMat = leader != node.inputs().end() &&
                        std::ranges::all_of(node.inputs(), [&](const Value* x) { return isWhole(x) || isSingle(x); });
  const std::optional<Axes> axes = Axes::of(lead, shape);
  if (!keepsMat && !axes) return {};
  const Mat whole = matOf(lead);
  const Mat single{Shape(whole.item().size(), 1)};
  Terms operands;
  for (const Value* x : node.inputs())
    operands.push_back(operand(out, x, keepsMat ? (isWhole(x) ? whole : single) : axes->mat(x->shape())));
  return operands;
}

// The difference of two equal infinities is NaN, which is above nothing, as it should be.
Term* comparison(Speller& out, const Node& node, Term* x, Term* y) {
  const Binary& op = *node.as<Binary>();
  const bool isMirrored = op.isAnyOf({Binary::Less, Binary::GreaterEqual});
  Term* difference = apply(out, BinaryOp::Sub, isMirrored ? y : x, isMirrored ? x : y);
  const bool testsEquality = op.isAnyOf({Binary::Equal, Binary::NotEqual, Binary::Xor});
  Term* differs = isAbove(out, testsEquality ? apply(out, UnaryOp::Abs, difference) : difference, 0);
  const bool isNegative = op.isAnyOf({Binary::NotEqual, Binary::Xor});
  if (op.isAnyOf({Binary::Less, Binary::Greater}) || (isNegative && !isFloat(node.input()->dtype()))) return differs;

  Term* holds = negated(out, differs);
  for (Term* side : {x, y})
    if (isFloat(node.input()->dtype()) && (!side->constant() || rangeOf(*side->constant()).nan))
      holds = apply(out, BinaryOp::Mul, holds, isNumber(out, side));
  return isNegative ? negated(out, holds) : holds;
}

Term* quotient(Speller& out, const Node& node, Term* x, Term* y) {
  if (isInteger(node.input()->dtype())) return apply(out, UnaryOp::Trunc, exactQuotient(out, x, y));
  const bool mustBeExact = feedsThreshold(node.output()) && !isNoisy(node.input());
  return mustBeExact ? exactQuotient(out, x, y) : apply(out, BinaryOp::Div, x, y);
}

// The layer takes a slope for each index of the Mat's first axis.
Term* prelu(Speller& out, Term* x, Term* slopes) {
  const Constant* constant = slopes->constant();
  if (!constant || matOf(x).item()[0] != constant->shape()[0] || constant->count() != constant->shape()[0])
    return apply(out, BinaryOp::Add, clipped(out, x, Clamp::relu()),
                 apply(out, BinaryOp::Mul, clipped(out, x, {.max = 0}), slopes));
  return layer(out, matOf(x), "PReLU", {x, bareArray(out, *constant)}, {{"num_slope", constant->count()}});
}

// Null for an op that ncnn lacks.
Term* combined(Speller& out, const Node& node, Term* x, Term* y) {
  const Binary& op = *node.as<Binary>();
  if (op.isComparison() || op.kind == Binary::Xor) return comparison(out, node, x, y);
  switch (op.kind) {
    case Binary::Add: return apply(out, BinaryOp::Add, x, y);
    case Binary::Sub: return apply(out, BinaryOp::Sub, x, y);
    case Binary::Mul:
    case Binary::And: return apply(out, BinaryOp::Mul, x, y);
    case Binary::Max:
    case Binary::Or: return apply(out, BinaryOp::Max, x, y);
    case Binary::Min: return apply(out, BinaryOp::Min, x, y);
    case Binary::Div: return quotient(out, node, x, y);
    case Binary::FloorDiv: return apply(out, UnaryOp::Floor, exactQuotient(out, x, y));
    case Binary::Atan2: return apply(out, BinaryOp::Atan2, x, y);
    case Binary::PRelu: return prelu(out, x, y);
    case Binary::Pow: {
      const std::optional<double> exponent = y->constant() ? y->constant()->uniformValue() : std::nullopt;
      if (!exponent || !std::isfinite(*exponent) || y->constant()->count() > 1 || !isFloat(node.input()->dtype()))
        return nullptr;
      constexpr double mostProducts = 8;
      const bool isShortProduct = *exponent >= 1 && *exponent <= mostProducts && *exponent == std::floor(*exponent);
      return isShortProduct ? nullptr : power(out, x, *exponent);
    }
    default: return nullptr;
  }
}

Spelled binary(Speller& out, const Node& node) {
  if (!node.as<Binary>()->activation.isNone()) return cannotRun(Limit::Activation, "with an activation");
  const Terms operands = alignedOperands(out, node);
  if (operands.empty()) return tooManyAxes();
  Term* result = combined(out, node, operands[0], operands[1]);
  return result ? Spelled(result) : missingOp();
}

// Each side is capped by an infinity, positive where it is taken and negative elsewhere. Unlike a blend, this keeps
// infinities apart from zeros.
Spelled select(Speller& out, const Node& node) {
  const Terms operands = alignedOperands(out, node);
  if (operands.empty()) return tooManyAxes();
  Term* cap = apply(out, BinaryOp::Mul, apply(out, BinaryOp::Sub, operands[0], 0.5), Clamp::unbounded);
  const auto holdsNan = [](const Term* x) { return x->constant() && rangeOf(*x->constant()).nan; };
  if (isFloat(node.output()->dtype()) && (cap->maker->meets.nan || std::ranges::any_of(operands, holdsNan)))
    return cannotRun(Limit::Op, "on NaN");
  return apply(out, BinaryOp::Max, apply(out, BinaryOp::Min, operands[1], cap),
               apply(out, BinaryOp::Min, operands[2], apply(out, UnaryOp::Neg, cap)));
}

}  // namespace

std::vector<Spelling> elementwiseSpellings() {
  return {{&kindOf<Unary>, unary},
          {&kindOf<Clip>, clip},
          {&kindOf<LeakyRelu>, leakyRelu},
          {&kindOf<Binary>, binary},
          {&kindOf<Select>, select}};
}

}  // namespace ferry::ncnn
