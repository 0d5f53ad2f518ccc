// Brings tensors within the ranks that a kernel takes, with Reshapes around the op.
#include <algorithm>

#include "ops/formulas/expr.h"
#include "rewrite/axes/regrouping.h"
#include "rewrite/axes/transposes.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// Leading axes go first, so that a channel axis at the end stays as it is.
std::vector<Ints> fewerAxes(const Regrouping& axes, int64_t most) {
  std::vector<Ints> groups = axes.singleAxes();
  for (size_t i = 0; i < groups.size() && std::ssize(groups) > most;) {
    if (axes.isUnit(groups[i][0]))
      groups.erase(groups.begin() + static_cast<ptrdiff_t>(i));
    else
      ++i;
  }
  for (size_t i = 1; i < groups.size() && std::ssize(groups) > most;) {
    if (axes.canMerge(groups[i - 1].back(), groups[i][0])) {
      groups[i - 1].push_back(groups[i][0]);
      groups.erase(groups.begin() + static_cast<ptrdiff_t>(i));
    } else {
      ++i;
    }
  }
  return groups;
}

void addUnitAxes(std::vector<Ints>& groups, int64_t least) {
  groups.insert(groups.begin(), std::max<int64_t>(least - std::ssize(groups), 0), Ints());
}

Values regroupAxes(Builder& b, const Node& node, const Refusal& refusal) {
  const std::optional<Regrouping> axes = Regrouping::of(node);
  if (!axes) return {};
  std::vector<Ints> groups = fewerAxes(*axes, refusal.maxRank);
  if (std::ssize(groups) > refusal.maxRank) return {};
  addUnitAxes(groups, refusal.minRank);
  return axes->regrouped(b, groups);
}

// One acting axis leaves at most three: those before it, itself, and those after it.
Values actOnFewerAxes(Builder& b, const Node& node, const Refusal& /*refusal*/) { return oneAxisFirst(b, node); }

// If merging leaves too many axes, the first misplaced one is moved on its own, which takes four at most.
Values regroupTranspose(Builder& b, const Node& node, const Refusal& refusal) {
  const Expr x(b, node.input());
  const auto [shape, permutation] = compacted({x->shape(), node.as<Transpose>()->permutation});
  Expr y = x.reshape(padded(shape, refusal.minRank));
  const int64_t added = y->rank() - std::ssize(shape);
  Ints order = sequence(0, added);
  for (const int64_t axis : permutation) order.push_back(added + axis);
  if (y->rank() > std::max<int64_t>(refusal.maxRank, 1)) {
    const int64_t position = order[0] == 0 ? 1 : 0;
    const Ints step = movingAxis(y->rank(), order[position], position);
    if (step == order) return {};
    y = y.transpose(step);
    order = permuted(inverse(step), order);
  }
  return {y.transpose(order).reshape(node.output()->shape())};
}

}  // namespace

std::vector<Lowering> rankLowerings() {
  return {{"regroup-transpose", &kindOf<Transpose>, Limit::Rank, regroupTranspose, true},
          {"regroup-axes", nullptr, Limit::Rank, regroupAxes, true},
          {"act-on-fewer-axes", nullptr, Limit::Rank, actOnFewerAxes, true}};
}

}  // namespace ferry
