// ScatterNd for runtimes that only add into zeros, only replace, or do not scatter at all. Where an index is repeated,
// the last update wins or all are combined, as in the op's own kernel.
#include "base/error.h"
#include "ops/formulas/indices.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// Comparing every position with every other takes memory.
constexpr int64_t mostComparisons = 1 << 26;

// Any ScatterNd, as one that updates the rows of a matrix.
struct Rows {
  Rows(Builder& b, const Node& node) : Rows(b, node, part(node.input()->shape(), 0, node.input(1)->dim(-1).value())) {}

  Rows(Builder& b, const Node& node, const Shape& indexed)
      : shape(node.input()->shape()),
        width(elementCount(part(shape, std::ssize(indexed), std::ssize(shape)))),
        positions(flatPositions(Expr(b, node.input(1)), indexed, node.as<ScatterNd>()->wraps).reshape({-1})),
        x(Expr(b, node.input()).reshape({elementCount(indexed), width})),
        updates(Expr(b, node.input(2)).reshape({positions->dim(0), width})) {}

  Values scattered(Combine combine, const Expr& values) const {
    return {x.apply(ScatterNd{combine}, {positions.unsqueeze({1}), values}).reshape(shape)};
  }

  // `sources` names a row of x for each row of the result or, counting on from there, an update.
  Values gathered(const Expr& sources) const {
    return {concat(x.builder(), {x, updates}, 0).apply(Gather(), {sources}).reshape(shape)};
  }

  Expr rowNumbers() const { return iota(x.builder(), x->dim(0)); }
  Expr rowCount() const { return sizeScalar(x.builder(), x->dim(0), DType::Int32); }
  Expr updateNumbers() const { return iota(x.builder(), positions->dim(0)) + rowCount(); }

  Shape shape;
  Dim width;
  Expr positions;
  Expr x;
  Expr updates;
};

Combine combineOf(const Node& node) { return node.as<ScatterNd>()->combine; }

void requireFewComparisons(const Dim& count) {
  if (count.lowerBound() > mostComparisons) unsupported("it is too large to do without a kernel that scatters");
}

Values scatterRows(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Rows rows(b, node);
  return rows.scattered(combineOf(node), rows.updates);
}

Values replaceAtFixedIndices(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (combineOf(node) != Combine::Replace || !node.input(1)->constant()) return {};
  const Rows rows(b, node);
  const Expr sources = rows.rowNumbers().apply(ScatterNd(), {rows.positions.unsqueeze({1}), rows.updateNumbers()});
  return sources->constant() ? rows.gathered(sources) : Values();
}

Values addIntoZeros(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  if (combineOf(node) != Combine::Add || x->dtype() == DType::Bool) return {};
  return {x + filled(b, x->shape(), 0, x->element()).apply(node.op(), {node.input(1), node.input(2)})};
}

// Sorting brings the updates of one row together. The last of them adds its distance to that row's own number.
Values replaceByAdding(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (combineOf(node) != Combine::Replace) return {};
  const Rows rows(b, node);
  const Dim& count = rows.positions->dim(0);
  const Values sorted = b.addAll(TopK{.count = count}, {rows.positions});
  const Expr positions(b, sorted[0]);
  const Expr following = concat(b, {positions, filled(b, {1}, -1, DType::Int32)}, 0).narrow(0, 1, count);
  const Expr isLast = positions.binary(Binary::NotEqual, following).cast(DType::Int32);
  const Expr distances = isLast * (Expr(b, sorted[1]) + rows.rowCount() - positions);
  const Expr zeros = filled(b, {rows.x->dim(0)}, 0, DType::Int32);
  return rows.gathered(zeros.apply(ScatterNd{Combine::Add}, {positions.unsqueeze({1}), distances}) + rows.rowNumbers());
}

Values replaceByMatching(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (combineOf(node) != Combine::Replace) return {};
  const Rows rows(b, node);
  requireFewComparisons(rows.x->dim(0) * rows.positions->dim(0));
  const Expr hits = rows.rowNumbers().unsqueeze({1}).binary(Binary::Equal, rows.positions).cast(DType::Int32);
  return rows.gathered(
      (hits * rows.updateNumbers()).reduce(Reduce::Max, {1}, false).binary(Binary::Max, rows.rowNumbers()));
}

// Each update is first combined with all that go to its row. Then it does not matter which of them is written.
Values combineThenReplace(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (combineOf(node) == Combine::Replace) return {};
  const Rows rows(b, node);
  requireFewComparisons(rows.positions->dim(0) * rows.positions->dim(0) * rows.width);
  const Binary::Kind step = arithmeticOf(combineOf(node));
  const Reduce::Kind kind = Reduce::repeating(step);
  const Expr shareRow = rows.positions.unsqueeze({1, 2}).binary(Binary::Equal, rows.positions.unsqueeze({0, 2}));
  const Expr combined = shareRow.select(rows.updates, rows.x.like(Reduce{kind}.neutral())).reduce(kind, {1}, false);
  return rows.scattered(Combine::Replace, rows.x.apply(Gather(), {rows.positions}).binary(step, combined));
}

}  // namespace

std::vector<Lowering> scatteringLowerings() {
  return {{"scatter-rows", &kindOf<ScatterNd>, Limit::Rank, scatterRows},
          {"replace-at-fixed-indices", &kindOf<ScatterNd>, Limit::Any, replaceAtFixedIndices},
          {"add-into-zeros", &kindOf<ScatterNd>, Limit::Any, addIntoZeros},
          {"replace-by-adding", &kindOf<ScatterNd>, Limit::Any, replaceByAdding},
          {"replace-by-matching", &kindOf<ScatterNd>, Limit::Any, replaceByMatching},
          {"combine-then-replace", &kindOf<ScatterNd>, Limit::Any, combineThenReplace}};
}

}  // namespace ferry
