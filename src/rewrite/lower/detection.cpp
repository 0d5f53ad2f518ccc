#include "ops/detection.h"

#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// For a target whose suppression takes a batch and classes.
Values suppressInBatch(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const NonMaxSuppression& op = *node.as<NonMaxSuppression>();
  if (op.sigma > 0) return {};
  const Expr scores(b, node.input(1));
  const Expr overlap = Expr(b, nextFloat(b, node.input(2), false)).clip({0, 1});
  const Expr boxes = Expr(b, node.input()).unsqueeze({0});
  const Expr found = boxes.apply(BatchedNms{op.limit}, {scores.unsqueeze({0, 1}), overlap, node.input(3)});
  const Expr indices = found.narrow(1, 2, 1).squeeze({1}).cast(DType::Int32);
  const Dim& count = found->dim(0);
  const auto filledUp = [&](const Expr& list) {
    return list.pad({0}, {max(op.limit - count, 0)}).apply(Reshape{{op.limit}});
  };
  return {filledUp(indices), filledUp(scores.apply(Gather(), {indices})), sizeScalar(b, count, DType::Int32)};
}

}  // namespace

std::vector<Lowering> detectionLowerings() {
  return {{"suppress-in-batch", &kindOf<NonMaxSuppression>, Limit::Rank, suppressInBatch}};
}

}  // namespace ferry
