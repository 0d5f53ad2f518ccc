#include "ops/normalization.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/formulas/expr.h"

namespace ferry {
namespace {

constexpr int64_t mostNeighbours = 4096;

void checkAxes(const Ints& axes, const Type& x) {
  if (resolveAxes(axes, x.rank()) != axes) invalid("its axes ", axes, " do not suit the shape ", x.shape());
}

}  // namespace

void Softmax::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("log", log);
}

Type Softmax::infer(Operands operands) const {
  checkFloats(operands, 1, 1);
  checkAxes({axis}, operands[0]);
  return operands[0];
}

Value* Softmax::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Expr shifted = x - x.reduce(Reduce::Max, {axis});
  const Expr powers = shifted.unary(Unary::Exp);
  const Expr total = powers.reduce(Reduce::Sum, {axis});
  return log ? shifted - total.unary(Unary::Log) : powers / total;
}

std::string_view Normalize::label() const {
  static constexpr std::array<std::string_view, 3> labels{"StandardNorm", "RmsNorm", "L2Norm"};
  return labels.at(kind);
}

void Normalize::fields(Fields& field) {
  field("axes", axes, Role::Axis);
  field("epsilon", epsilon);
}

Type Normalize::infer(Operands operands) const {
  checkFloats(operands, 1, 3);
  const Type& x = operands[0];
  checkAxes(axes, x);
  for (const Type& operand : operands) checkShape("input", x, broadcastShapes(x.shape(), operand.shape()));
  return x;
}

Value* Normalize::decompose(Builder& b, const Values& inputs) const {
  Expr x(b, inputs[0]);
  if (kind == Standard) x = x - x.reduce(Reduce::Mean, axes);
  const Expr spread = kind == L2 ? (x * x).reduce(Reduce::Sum, axes).binary(Binary::Max, epsilon)
                                 : (x * x).reduce(Reduce::Mean, axes) + epsilon;
  x = x * spread.unary(Unary::Rsqrt);
  if (inputs.size() > 1) x = x.binary(Binary::Mul, inputs[1]);
  if (inputs.size() > 2) x = x.binary(Binary::Add, inputs[2]);
  return x;
}

void LocalResponseNorm::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("before", before);
  field("after", after);
  field("bias", bias);
  field("alpha", alpha);
  field("beta", beta);
}

Type LocalResponseNorm::infer(Operands operands) const {
  checkFloats(operands, 1, 1);
  checkAxes({axis}, operands[0]);
  if (std::min(before, after) < 0 || std::max(before, after) > mostNeighbours)
    invalid("its neighbourhood, from ", before, " back to ", after, " ahead, is out of range");
  return operands[0];
}

Value* LocalResponseNorm::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Dim& size = x->dim(axis);
  Shape front(x->rank(), 0);
  Shape back = front;
  front[axis] = std::min(before, size.upperBound());
  back[axis] = std::min(after, size.upperBound());
  const Expr squares = (x * x).pad(front, back);
  Expr total = squares.narrow(axis, 0, size);
  for (int64_t shift = 1; shift <= (front[axis] + back[axis]).value(); ++shift)
    total = total + squares.narrow(axis, shift, size);
  return x * (total * alpha + bias).binary(Binary::Pow, -beta);
}

std::vector<Op> normalizationOps() {
  return {Softmax(), Normalize{Normalize::Standard}, Normalize{Normalize::Rms}, Normalize{Normalize::L2},
          LocalResponseNorm()};
}

}  // namespace ferry
