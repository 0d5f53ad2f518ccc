// Absorbs the Transposes that the layout pass has left.
#include "rewrite/axes/transposes.h"
#include "ir/core_ops.h"
#include "ops/formulas/expr.h"
#include "ops/linear.h"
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

Transposition transpositionOf(const Node& node) { return {node.input()->shape(), node.as<Transpose>()->permutation}; }

Expr moved(const Expr& x, const Transposition& move, const Shape& result) {
  return x.apply(Reshape{move.shape}).transpose(move.permutation).apply(Reshape{result});
}

Rule mergeAcrossReshape() {
  const Capture x, first;
  const auto rewrite = [=](const Match& m, Builder& b) -> Rewritten {
    const std::optional<Transposition> both = composed(transpositionOf(m.node(first)), transpositionOf(m.root()));
    return both ? moved(Expr(b, m[x]), *both, m.root().output()->shape()) : Rewritten();
  };
  return {.name = "merge-across-reshape",
          .pattern = op<Transpose>(op<Reshape>(as(first, op<Transpose>(x)))),
          .rewrite = rewrite,
          .isExact = true};
}

// A dense layer treats all rows alike, so a Transpose that only reorders them can join the one before the layer.
Rule mergeAcrossDense() {
  const Capture x, first, weights, bias, dense;
  const Pattern rows = op<Reshape>(as(first, op<Transpose>(x)));
  const Pattern layer = as(dense, either(op<Dense>(rows, weights), op<Dense>(rows, weights, bias)));
  return {"merge-across-dense", op<Transpose>(op<Reshape>(layer)), [=](const Match& m, Builder& b) -> Rewritten {
            Transposition second = transpositionOf(m.root());
            if (second.permutation.back() + 1 != std::ssize(second.shape) || second.shape.back() != m[dense]->dim(-1))
              return {};
            Values operands = m.node(dense).inputs();
            second.shape.back() = operands[0]->dim(-1);
            const std::optional<Transposition> both = composed(transpositionOf(m.node(first)), second);
            if (!both) return {};
            operands[0] = moved(Expr(b, m[x]), *both, operands[0]->shape());
            return Expr(b, b.add(m.node(dense).op(), operands)).apply(Reshape{m.root().output()->shape()});
          }};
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
  return {reshapeInsteadOfTranspose(), transposeInMatMul(0), transposeInMatMul(1),
          transposeInWeights(),        mergeAcrossReshape(), mergeAcrossDense()};
}

}  // namespace ferry
