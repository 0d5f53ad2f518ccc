#include "ops/unary.h"

#include <array>

#include "ops/checks/operands.h"
#include "ops/formulas/expr.h"
#include "ops/kernels/elementwise_kernel.h"

namespace ferry {
namespace {

constexpr std::array labels{"Abs",        "Neg",    "Sign",  "Floor", "Ceil",     "Round",       "Sqrt",   "Rsqrt",
                            "Reciprocal", "Square", "Exp",   "Log",   "Sin",      "Cos",         "Tan",    "Asin",
                            "Acos",       "Atan",   "Sinh",  "Cosh",  "Tanh",     "Asinh",       "Acosh",  "Atanh",
                            "Erf",        "Erfc",   "Expm1", "Log1p", "Sigmoid",  "HardSigmoid", "Swish",  "HardSwish",
                            "Softplus",   "Mish",   "Elu",   "Gelu",  "GeluTanh", "Not",         "BitNot", "IsNan"};
static_assert(labels.size() == Unary::IsNan + 1);

}  // namespace

std::string_view Unary::label() const { return labels.at(kind); }

Type Unary::infer(Operands operands) const {
  requireCount(operands, 1);
  const Type& x = operands[0];
  if (kind == Not)
    requireBools(x);
  else if (kind == BitNot)
    requireIntegers(x);
  else if (rounds() || kind == Abs || kind == Neg || kind == Square)
    requireNumbers(x);
  else
    requireFloats(x);
  return kind == IsNan ? x.withElement(DType::Bool) : x;
}

void Unary::evaluate(Tensors inputs, Results results) const { results[0] = mapElements(kind, inputs[0]); }

std::optional<Shape> Unary::evaluateSizes(SizeTensors inputs) const {
  Shape elements = inputs[0].elements;
  for (Dim& x : elements) {
    switch (kind) {
      case Abs: x = max(x, -x); break;
      case Neg: x = -x; break;
      case Sign: x = less(0, x) - less(x, 0); break;
      case Square: x = x * x; break;
      case Not: x = 1 - x; break;
      case BitNot: x = -1 - x; break;
      default: break;  // rounding leaves integers as they are
    }
  }
  return elements;
}

Type Clip::infer(Operands operands) const {
  requireCount(operands, 1);
  requireNumbers(operands[0]);
  return operands[0];
}

void Clip::evaluate(Tensors inputs, Results results) const { results[0] = clipped(inputs[0], range); }

Value* Clip::decompose(Builder& b, const Values& inputs) const {
  Expr x(b, inputs[0]);
  if (range.min > -Clamp::unbounded) x = x.binary(Binary::Max, range.min);
  return range.max < Clamp::unbounded ? x.binary(Binary::Min, range.max) : x;
}

Type LeakyRelu::infer(Operands operands) const {
  requireCount(operands, 1);
  requireFloats(operands[0]);
  return operands[0];
}

Value* LeakyRelu::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  if (slope == 0) return x.clip(Clamp::relu());
  return x.binary(slope <= 1 ? Binary::Max : Binary::Min, x * slope);
}

std::vector<Op> unaryOps() {
  std::vector<Op> ops{Clip(), LeakyRelu()};
  for (size_t kind = 0; kind < labels.size(); ++kind) ops.emplace_back(Unary{static_cast<Unary::Kind>(kind)});
  return ops;
}

}  // namespace ferry
