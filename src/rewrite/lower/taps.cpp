// Spares a widely dilated convolution, as in DeepLab's pyramid, its products with padding.
#include "rewrite/analysis/wasteful_convolutions.h"

#include <utility>

#include "ops/convolution.h"
#include "rewrite/axes/spatial.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

Values convolveTapByTap(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const std::optional<size_t> spatial = sparselySeenAxis(node);
  if (!spatial) return {};
  Windowed parts(b, node);
  const int64_t axis = parts.axisOf(*spatial);
  const int64_t distance = std::exchange(parts.window.dilations[*spatial], 1);
  parts.window.padBefore[*spatial] = parts.window.padAfter[*spatial] = 0;
  parts.op = withActivation(parts.op, {});
  const auto convolved = [&](int64_t tap, const Expr& seen) {
    parts.x = seen;
    parts.others[0] = Expr(b, node.input(1)).narrow(static_cast<int64_t>(*spatial) + 1, tap, 1);
    return parts.add();
  };

  const Expr x(b, node.input());
  const Expr centre = convolved(1, x);
  parts.others.resize(1);
  const Dim seen = x->dim(axis) - distance;
  const Shape none(x->rank());
  Shape gap = none;
  gap[axis] = distance;
  const Expr withFirst = centre + convolved(0, x.narrow(axis, 0, seen)).pad(gap, none);
  return {(withFirst + convolved(2, x.narrow(axis, distance, seen)).pad(none, gap)).clip(node.as<Conv>()->activation)};
}

}  // namespace

std::vector<Lowering> tapsLowerings() {
  return {{"convolve-tap-by-tap", &kindOf<Conv>, Limit::Attribute, convolveTapByTap}};
}

}  // namespace ferry
