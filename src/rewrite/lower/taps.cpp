// Convolutions as sums of smaller ones, each with some of the taps.
#include "rewrite/analysis/wasteful_convolutions.h"

#include <algorithm>
#include <utility>

#include "ops/convolution.h"
#include "rewrite/axes/spatial.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// Spares a widely dilated convolution, as in DeepLab's pyramid, its products with padding.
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

// Each part takes every n-th tap along the longest axis. So it reaches nearly as far as the whole, and mostly needs
// only less padding, not a slice of the input.
Values interleaveTaps(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (!isLargeDepthwise(node)) return {};
  Windowed whole(b, node);
  const auto spatial = static_cast<size_t>(std::ranges::max_element(whole.kernel) - whole.kernel.begin());
  const int64_t taps = whole.kernel[spatial];
  const int64_t dilation = whole.window.dilations[spatial];
  const int64_t tapsOfPart = std::max<int64_t>(mostUnrolledTaps / (product(whole.kernel) / taps), 1);
  const int64_t count = ceilDiv(Dim(taps), tapsOfPart).value();
  const int64_t mostTrimmed = (count - 1) * dilation;
  if (std::min(whole.window.padBefore[spatial], whole.window.padAfter[spatial]) < mostTrimmed) whole.padExplicitly();
  whole.op = withActivation(whole.op, {});

  std::optional<Expr> total;
  for (int64_t first = 0; first < count; ++first) {
    Windowed part = whole;
    Shape cropBefore(whole.kernel.size(), 0);
    Shape cropAfter = cropBefore;
    const auto trim = [&](Ints& padding, Shape& crop, int64_t skippedTaps) {
      const int64_t left = padding[spatial] - (skippedTaps * dilation);
      padding[spatial] = std::max<int64_t>(left, 0);
      crop[spatial] = std::min<int64_t>(left, 0);
    };
    trim(part.window.padBefore, cropBefore, first);
    trim(part.window.padAfter, cropAfter, (taps - 1 - first) % count);
    part.window.dilations[spatial] = first + count < taps ? dilation * count : 1;
    part.x = padSpatially(whole.x, whole.layout, cropBefore, cropAfter);
    part.others[0] = Expr(b, node.input(1)).slice({{static_cast<int64_t>(spatial) + 1, first, taps, count}});
    if (total) part.others.resize(1);
    total = total ? *total + part.add() : part.add();
  }
  return {total->clip(node.as<Conv>()->activation)};
}

}  // namespace

std::vector<Lowering> tapsLowerings() {
  return {{"convolve-tap-by-tap", &kindOf<Conv>, Limit::Attribute, convolveTapByTap},
          {"interleave-taps", &kindOf<Conv>, Limit::Attribute, interleaveTaps}};
}

}  // namespace ferry
