// For kernels that act on one axis only, or only on the last or the first.
#include <algorithm>

#include "rewrite/axes/regrouping.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

Values mergeActingAxes(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const std::optional<Regrouping> axes = Regrouping::of(node);
  if (!axes) return {};
  std::vector<Ints> groups;
  for (int64_t axis = 0; axis < axes->rank(); ++axis) {
    if (axis == 0 || !contains(axes->acting(), axis) || !axes->canMerge(axis - 1, axis)) groups.emplace_back();
    groups.back().push_back(axis);
  }
  return std::ssize(groups) < axes->rank() ? axes->regrouped(b, groups) : Values();
}

Values oneAxisAtATime(Builder& b, const Node& node, const Refusal& /*refusal*/) { return oneAxisFirst(b, node); }

template <bool ToFront>
Values moveActingAxes(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const std::optional<Regrouping> axes = Regrouping::of(node);
  if (!axes) return {};
  Ints order = sequence(0, axes->rank());
  std::erase_if(order, [&](int64_t axis) { return contains(axes->acting(), axis); });
  order.insert(ToFront ? order.begin() : order.end(), axes->acting().begin(), axes->acting().end());
  return isIdentity(order) ? Values() : axes->reordered(b, order);
}

}  // namespace

std::vector<Lowering> axesLowerings() {
  return {{"merge-acting-axes", nullptr, Limit::Axis, mergeActingAxes, true},
          {"one-axis-at-a-time", nullptr, Limit::Axis, oneAxisAtATime, true},
          {"act-on-last-axes", nullptr, Limit::Axis, moveActingAxes<false>, true},
          {"act-on-first-axes", nullptr, Limit::Axis, moveActingAxes<true>, true}};
}

}  // namespace ferry
