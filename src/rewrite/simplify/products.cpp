// Gives the products in attention one spelling, in which queries, keys and values are all transposed alike.
#include "ops/formulas/attention.h"
#include "ops/linear.h"
#include "rewrite/analysis/exactness.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

// A Transpose that keeps the last axis copies whole rows, and the product's own flag does the rest for nothing.
Rule keepRowsWhole() {
  const Capture x, y, transposed;
  const Pattern factor = as(transposed, op<Transpose>(y));
  const auto rewrite = [=](const Match& m, Builder& b) -> Rewritten {
    Ints permutation = m.node(transposed).as<Transpose>()->permutation;
    Shape shape = m.root().input(1)->shape();
    const int64_t rank = std::ssize(permutation);
    const int64_t batchAxes = std::ssize(shape) - 2;
    if (rank < 2 || permutation[rank - 2] != rank - 1 ||
        part(shape, batchAxes, batchAxes + 2) != part(m[transposed]->shape(), rank - 2, rank))
      return {};
    std::swap(permutation[rank - 2], permutation[rank - 1]);
    std::swap(shape[batchAxes], shape[batchAxes + 1]);
    MatMul product = *m.root().as<MatMul>();
    product.transposeB = !product.transposeB;
    return b.add(product, {m[x], Expr(b, m[y]).transpose(permutation).apply(Reshape{shape})});
  };
  return {.name = "keep-rows-whole",
          .pattern = op<MatMul>(x, either(factor, op<Reshape>(factor))),
          .rewrite = rewrite,
          .isExact = true};
}

// Exporters scale both factors by the square root.
Rule scaleOneFactor() {
  constexpr double mostFactor = 1e6;
  const Capture x, y, first, second;
  return {"scale-one-factor", op<MatMul>(x * constant(first), y * constant(second)),
          [=](const Match& m, Builder& b) -> Rewritten {
            const std::optional<double> number = m[second]->constant()->uniformValue();
            if (!number || m[y]->type() != m.root().input(1)->type() || !isWithin(m[first], mostFactor) ||
                !isWithin(m[second], mostFactor))
              return {};
            return b.add(m.root().op(), {Expr(b, m[x]) * (Expr(b, m[first]) * *number), m[y]});
          }};
}

// Exporters copy each head of keys and values for every head of queries that shares it.
Rule shareHeads() {
  const Capture x, shared, copies;
  return {"share-heads", op<MatMul>(x, op<Reshape>(as(copies, op<Broadcast>(shared)))),
          [=](const Match& m, Builder& b) -> Rewritten {
            const MatMul& product = *m.root().as<MatMul>();
            const Shape& all = m[copies]->shape();
            if (product.transposeA || m[x]->rank() != 4 || all.size() != 5 || !all[2].isStatic() ||
                m[shared]->shape() != Shape{all[0], all[1], 1, all[3], all[4]} || m[x]->dim(1) != all[1] * all[2] ||
                m.root().input(1)->shape() != Shape{all[0], m[x]->dim(1), all[3], all[4]})
              return {};
            return groupedProduct({b, m[x]}, Expr(b, m[shared]).squeeze({2}), product.transposeB);
          }};
}

}  // namespace

std::vector<Simplification> productsSimplifications() { return {keepRowsWhole(), scaleOneFactor(), shareHeads()}; }

}  // namespace ferry
