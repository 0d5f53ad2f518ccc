#include "ops/squeezing.h"

#include <algorithm>

#include "ops/checks/operands.h"

namespace ferry {

Type SqueezeAll::infer(Operands operands) const {
  requireCount(operands, 1);
  const Type& x = operands[0];
  const auto isSettled = [](const Dim& size) { return size == 1 || provablyDifferent(size, 1); };
  if (!x.isRanked() || !std::ranges::all_of(x.shape(), isSettled)) return Type::unranked(x.element);
  Shape shape = x.shape();
  std::erase(shape, 1);
  return x.withShape(std::move(shape));
}

void SqueezeAll::evaluate(Tensors inputs, Results results) const {
  std::ranges::copy(inputs[0].bytes(), results[0].bytes().begin());
}

Expr withoutUnitAxes(const Expr& x) {
  const Type result = SqueezeAll().infer(Types{x->type()});
  return result.isRanked() ? x.reshape(result.shape()) : x.apply(SqueezeAll());
}

std::vector<Op> squeezingOps() { return {SqueezeAll()}; }

}  // namespace ferry
