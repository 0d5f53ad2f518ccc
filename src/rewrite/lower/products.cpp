// Lowerings of MatMul and Dense.
#include "ops/formulas/expr.h"
#include "ops/linear.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

Shape batchOf(const Value* matrices) { return part(matrices->shape(), 0, matrices->rank() - 2); }
Shape matrixOf(const Value* matrices) { return part(matrices->shape(), matrices->rank() - 2, matrices->rank()); }

// Scales along an axis follow only a constant when it is rearranged.
bool canRearrange(const Node& node) {
  return !node.input()->element().isPerAxis() && (!node.input(1)->element().isPerAxis() || node.input(1)->constant());
}

Expr flipped(const Expr& x, bool flips = true) {
  return flips ? x.transpose(movingAxis(x->rank(), x->rank() - 1, x->rank() - 2)) : x;
}

// One flag at a time, since some targets have only transposeB.
Values transposeExplicitly(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  MatMul product = *node.as<MatMul>();
  if ((!product.transposeA && !product.transposeB) || !canRearrange(node)) return {};
  Values operands = node.inputs();
  const size_t operand = product.transposeA ? 0 : 1;
  operands[operand] = flipped({b, operands[operand]});
  (operand == 0 ? product.transposeA : product.transposeB) = false;
  return {b.add(product, operands)};
}

// With one matrix on the right, the left operand's batch is just more rows.
Values stackRows(Builder& b, const Node& node, const Refusal& refusal) {
  const MatMul& product = *node.as<MatMul>();
  if (elementCount(batchOf(node.input(1))) != 1 || node.output()->rank() == 2 || refusal.minRank > 2) return {};
  if (!canRearrange(node)) return {};
  const Expr left = flipped({b, node.input()}, product.transposeA);
  const Expr right = Expr(b, node.input(1)).reshape(matrixOf(node.input(1)));
  const Expr rows = left.reshape({elementCount(batchOf(left)) * left->dim(-2), left->dim(-1)});
  return {rows.apply(MatMul{.transposeB = product.transposeB}, {right}).reshape(node.output()->shape())};
}

// Both operands with the result's batch, which is merged or extended to fit the rank.
Values matchBatches(Builder& b, const Node& node, const Refusal& refusal) {
  if (node.input()->element().isPerAxis() || node.input(1)->element().isPerAxis() || refusal.maxRank < 3) return {};
  const Shape batch = batchOf(node.output());
  const Shape fitted =
      padded(node.output()->rank() > refusal.maxRank ? Shape{elementCount(batch)} : batch, refusal.minRank - 2);
  Values operands = node.inputs();
  for (Value*& operand : operands) {
    const Shape matrix = matrixOf(operand);
    const bool isShared = refusal.limit == Limit::Rank && elementCount(batchOf(operand)) == 1;
    operand = isShared ? Expr(b, operand).reshape(padded(matrix, std::ssize(fitted) + 2))
                       : Expr(b, operand).broadcast(joined(batch, matrix)).reshape(joined(fitted, matrix));
  }
  if (operands == node.inputs()) return {};
  return {Expr(b, b.add(node.op(), operands)).reshape(node.output()->shape())};
}

Values asDense(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const MatMul& product = *node.as<MatMul>();
  if (node.input(1)->rank() != 2 || !canRearrange(node)) return {};
  return {flipped({b, node.input()}, product.transposeA)
              .apply(Dense(), {flipped({b, node.input(1)}, !product.transposeB)})};
}

// Needs room for every product, but is exact for integers, which few runtimes multiply as matrices.
Values sumProducts(Builder& b, const Node& node, const Refusal& refusal) {
  const MatMul& product = *node.as<MatMul>();
  if (refusal.limit == Limit::ElementType && !isInteger(node.input()->dtype())) return {};
  const Expr left = flipped({b, node.input()}, product.transposeA).unsqueeze({-2});
  const Expr right = flipped({b, node.input(1)}, !product.transposeB).unsqueeze({-3});
  return {(left * right).reduce(Reduce::Sum, {-1}, false)};
}

Values flattenRows(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  if (x->rank() == 2 || x->element().isPerAxis()) return {};
  const Values others(node.inputs().begin() + 1, node.inputs().end());
  const Expr rows = x.reshape({elementCount(part(x->shape(), 0, x->rank() - 1)), x->dim(-1)});
  return {rows.apply(node.op(), others).reshape(node.output()->shape())};
}

}  // namespace

std::vector<Lowering> productsLowerings() {
  const OpKind* product = &kindOf<MatMul>;
  return {
      {"transpose-explicitly", product, Limit::Attribute, transposeExplicitly, true},
      {"stack-rows", product, Limit::Broadcast, stackRows, true},
      {"match-batches", product, Limit::Broadcast, matchBatches, true},
      {"stack-rows", product, Limit::Rank, stackRows, true},
      {"match-batches", product, Limit::Rank, matchBatches, true},
      {"matmul-as-dense", product, Limit::Op, asDense, true},
      {"sum-products", product, Limit::Op, sumProducts},
      {"sum-products", product, Limit::ElementType, sumProducts},
      {"flatten-rows", &kindOf<Dense>, Limit::Rank, flattenRows, true},
  };
}

}  // namespace ferry
