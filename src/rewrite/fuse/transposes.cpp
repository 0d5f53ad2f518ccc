// Absorbs the Transposes that the layout pass has left.
#include "ir/core_ops.h"
#include "ops/linear.h"
#include "ops/support/expr.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

const Ints& permutationOf(const Value* transposed) { return transposed->producedBy<Transpose>()->permutation; }

bool swapsLastTwo(const Value* value) {
  return value->producedBy<Transpose>() &&
         permutationOf(value) == movingAxis(value->rank(), value->rank() - 1, value->rank() - 2);
}

Rule reshapeInsteadOfTranspose() {
  const Capture x;
  const auto rewrite = [=](const Match& m, Builder& b) -> Rewritten {
    if (!keepsElementOrder(m[x]->shape(), permutationOf(m.root().output()))) return {};
    return Expr(b, m[x]).reshape(m.root().output()->shape());
  };
  return {.name = "reshape-instead-of-transpose", .pattern = op<Transpose>(x), .rewrite = rewrite, .isExact = true};
}

Rule transposeInMatMul(size_t operand) {
  const auto rewrite = [operand](const Match& m, Builder& b) -> Rewritten {
    Values operands = m.root().inputs();
    if (!swapsLastTwo(operands[operand])) return {};
    MatMul product = *m.root().as<MatMul>();
    (operand == 0 ? product.transposeA : product.transposeB) ^= true;
    operands[operand] = operands[operand]->producer()->input();
    return b.add(product, operands);
  };
  return {.name = "transpose-in-matmul", .pattern = op<MatMul>(), .rewrite = rewrite, .isExact = true};
}

// Dense(Flatten(Transpose(x))) reads x as it is, with the weights' columns in x's order.
Rule transposeInWeights() {
  const Capture x, transposed, weights, bias;
  const Pattern flat = op<Reshape>(as(transposed, op<Transpose>(x)));
  const auto rewrite = [=](const Match& m, Builder& b) -> Rewritten {
    const Ints& permutation = permutationOf(m[transposed]);
    const int64_t rank = m[x]->rank();
    int64_t first = 0;
    while (first < rank && elementCount(part(m[x]->shape(), first, rank)) != m[weights]->dim(1)) ++first;
    if (first == rank || !weightsOf(m[weights]) || !isIdentity({permutation.begin(), permutation.begin() + first}))
      return {};
    Ints back{0};
    for (const int64_t axis : inverse(permutation))
      if (axis >= first) back.push_back(axis - first + 1);
    const Shape columns = part(m[transposed]->shape(), first, rank);
    Values operands = m.root().inputs();
    operands[0] = Expr(b, m[x]).reshape(operands[0]->shape());
    operands[1] =
        Expr(b, m[weights]).reshape(joined({m[weights]->dim(0)}, columns)).transpose(back).reshape(m[weights]->shape());
    return b.add(m.root().op(), operands);
  };
  return {.name = "transpose-in-weights",
          .pattern = either(op<Dense>(flat, weights), op<Dense>(flat, weights, bias)),
          .rewrite = rewrite,
          .isExact = true};
}

}  // namespace

std::vector<Fusion> transposesFusions() {
  return {reshapeInsteadOfTranspose(), transposeInMatMul(0), transposeInMatMul(1), transposeInWeights()};
}

}  // namespace ferry
