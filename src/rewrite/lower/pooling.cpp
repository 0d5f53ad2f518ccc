// Lowerings of Pool. Those that convolutions share are in windows.cpp.
#include "ops/pooling.h"

#include <algorithm>

#include "ops/formulas/interpolation.h"
#include "ops/indexing.h"
#include "rewrite/axes/spatial.h"
#include "rewrite/lowering.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

constexpr int64_t mostSlices = 256;

// The padding after each axis that gives the same windows when their number is rounded down.
Ints paddingForRoundingDown(const Windowed& parts) {
  Ints after = parts.window.padAfter;
  for (size_t axis = 0; axis < after.size(); ++axis) {
    const Window& window = parts.window;
    const Dim size = parts.sizes()[axis];
    const Dim count = window.count(axis, size, parts.kernel[axis], true);
    const int64_t reach = window.reach(axis, parts.kernel[axis]);
    const Dim needed = (count - 1) * window.strides[axis] + reach - size - window.padBefore[axis];
    const int64_t most = std::min(after[axis] + window.strides[axis], reach) - 1;
    after[axis] = std::min(std::max(needed.valueOr(most), after[axis]), most);
  }
  return after;
}

// Clears `roundsUp`, and `countsPadding` where it means nothing.
Values roundDown(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Pool pool = *node.as<Pool>();
  Windowed parts(b, node);
  const bool countsPadding = pool.countsPadding && pool.kind == Pool::Average && pool.window.isPadded();
  if (!pool.roundsUp && pool.countsPadding == countsPadding) return {};
  pool.countsPadding = countsPadding;
  if (pool.roundsUp && !pool.window.same) {
    Ints after = paddingForRoundingDown(parts);
    if (countsPadding && after != pool.window.padAfter) {
      // The model's own padding counts, and what rounding adds does not.
      for (size_t axis = 0; axis < after.size(); ++axis) {
        parts.window.padAfter[axis] = std::min(parts.window.padAfter[axis], after[axis]);
        after[axis] -= parts.window.padAfter[axis];
      }
      parts.padExplicitly();
      pool.countsPadding = false;
    }
    parts.window.padAfter = after;
  }
  pool.roundsUp = false;
  parts.op = pool;
  return {parts.add()};
}

bool isNeverNegative(const Value* value) {
  const Node* node = value->producer();
  while (node && node->op().kind().moves == 1) node = node->input()->producer();
  if (!node) return false;
  return (node->is<Clip>() ? node->as<Clip>()->range : activationOf(node->op()).value_or(Clamp())).min >= 0;
}

// For each position along one axis, the kernel's size over the number of its taps that lie within the input.
Expr correctionAlong(const Windowed& parts, size_t axis) {
  Builder& b = parts.x.builder();
  const Window& window = parts.window;
  const Dim size = parts.sizes()[axis];
  const int64_t kernel = parts.kernel[axis];
  const Expr starts = iota(b, window.count(axis, size, kernel)) * window.strides[axis] -
                      sizeScalar(b, window.padding(axis, size, kernel).first, DType::Int32);
  const Expr taps = (starts.unsqueeze({1}) + iota(b, kernel) * window.dilations[axis]).cast(DType::Float32);
  const Expr within = isZero(taps - withinAxis(taps, size)).reduce(Reduce::Sum, {1}, false);
  return (kernel / within.binary(Binary::Max, 1.0))
      .cast(parts.x->dtype())
      .alongAxis(parts.axisOf(axis), parts.x->rank());
}

// Every window that `same` gives at stride 1, from which the wanted ones are picked. Unlike a correction, it is exact.
Values averageEverywhere(Windowed parts, const Type& result) {
  Slice wanted = sliceOf(result.shape(), {});
  for (size_t axis = 0; axis < parts.kernel.size(); ++axis) {
    const int64_t at = parts.axisOf(axis);
    const Dim before = parts.window.padding(axis, parts.x->dim(at), parts.kernel[axis]).first;
    wanted.begin[at] = ((parts.window.reach(axis, parts.kernel[axis]) - 1) / 2) - before;
    wanted.steps[at] = parts.window.strides[axis];
    const Dim last = wanted.begin[at] + (result.dim(at) - 1) * wanted.steps[at];
    if (wanted.begin[at].lowerBound() < 0 || !provablyAtMost(last + 1, parts.x->dim(at))) return {};
  }
  if (parts.window.same && !parts.window.isStrided()) return {};
  parts.window = {Ints(parts.kernel.size(), 1), parts.window.dilations, Ints(parts.kernel.size(), 0),
                  Ints(parts.kernel.size(), 0), true};
  return {parts.add().apply(wanted)};
}

Values padExplicitly(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Pool pool = *node.as<Pool>();
  if (!pool.window.isPadded() || pool.roundsUp) return {};
  const Windowed given(b, node);
  const bool needsCorrection = pool.kind == Pool::Average && !pool.countsPadding;
  if (needsCorrection && touchesQuantized(node)) return averageEverywhere(given, node.output()->type());
  if (needsCorrection && !isFloat(given.x->dtype())) return {};

  Windowed parts = given;
  // More runtimes pad quickly with zero than with another number.
  const bool takesZero = pool.kind == Pool::Average || isNeverNegative(given.x);
  parts.padExplicitly(
      takesZero ? nullptr
                : b.scalar(lowestOf(given.x->isQuantized() ? DType::Float32 : given.x->dtype()), given.x->element()));
  pool.countsPadding = false;
  parts.op = needsCorrection ? withActivation(pool, {}) : pool;
  if (!needsCorrection) return {parts.add()};
  Expr correction = correctionAlong(given, 0);
  for (size_t axis = 1; axis < given.kernel.size(); ++axis) correction = correction * correctionAlong(given, axis);
  return {(parts.add() * correction).clip(pool.activation)};
}

// Pooling in steps rounds twice, unless it only picks elements.
bool canPoolInSteps(const Node& node) {
  if (node.as<Pool>()->kind == Pool::Max) return node.input()->element() == node.output()->element();
  return isFloat(node.input()->dtype()) && !node.output()->isQuantized();
}

// Three spatial axes as two pools of two: first within each plane, then across the planes.
Values poolDepthApart(Builder& b, const Node& node, const Refusal& refusal) {
  if (node.input()->rank() != 5 || refusal.maxRank != 4 || !canPoolInSteps(node)) return {};
  if (Values relaid = inLayout(b, node, Layout::ChannelsLast); !relaid.empty()) return relaid;
  const Shape& shape = node.input()->shape();
  const Shape& result = node.output()->shape();
  Windowed planes(b, node);
  Windowed depth = planes;
  planes.x = planes.x.reshape({shape[0] * shape[1], shape[2], shape[3], shape[4]});
  planes.dropAxis(0);
  const bool isFlat = depth.kernel[0] == 1 && shape[1] == result[1] && depth.window.strides[0] == 1;
  if (isFlat) return {planes.add().reshape(result)};
  planes.op = withActivation(planes.op, {});
  depth.x = planes.add().reshape({shape[0], shape[1], result[2] * result[3] * result[4]});
  depth.dropAxis(2);
  depth.dropAxis(1);
  return {depth.add().reshape(result)};
}

// One axis at a time, as the maximum or the sum of a strided slice for each tap.
Values poolBySlices(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Pool& pool = *node.as<Pool>();
  if (pool.window.isPadded() || pool.roundsUp || !canPoolInSteps(node) || std::ranges::max(pool.kernel) > mostSlices)
    return {};
  Windowed parts(b, node);
  for (size_t axis = 0; axis < parts.kernel.size(); ++axis) {
    Expr total = parts.tap(axis, 0);
    for (int64_t tap = 1; tap < parts.kernel[axis]; ++tap)
      total = total.binary(pool.kind == Pool::Max ? Binary::Max : Binary::Add, parts.tap(axis, tap));
    parts.x = total;
  }
  if (pool.kind == Pool::Average) parts.x = parts.x * (1 / static_cast<double>(product(pool.kernel)));
  return {parts.x.clip(pool.activation)};
}

// For kernels too long for a slice of each tap: the windows along each axis are laid side by side, and reduced.
Values poolByReducing(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Pool& pool = *node.as<Pool>();
  if (pool.window.isPadded() || pool.roundsUp || !canPoolInSteps(node)) return {};
  Windowed parts(b, node);
  for (size_t axis = 0; axis < parts.kernel.size(); ++axis) {
    if (parts.kernel[axis] == 1) {
      parts.x = parts.tap(axis, 0);
      continue;
    }
    const int64_t at = parts.axisOf(axis);
    const Expr starts = iota(b, node.output()->dim(at)) * pool.window.strides[axis];
    const Expr taps = starts.unsqueeze({1}) + iota(b, parts.kernel[axis]) * pool.window.dilations[axis];
    parts.x =
        parts.x.apply(Gather{at}, {taps}).reduce(pool.kind == Pool::Max ? Reduce::Max : Reduce::Mean, {at + 1}, false);
  }
  return {parts.x.clip(pool.activation)};
}

}  // namespace

// Those for any limit come after the rules of windows.cpp, and each leads towards a pool without attributes.
std::vector<Lowering> poolingLowerings() {
  const OpKind* pool = &kindOf<Pool>;
  return {
      {"pool-depth-apart", pool, Limit::Rank, poolDepthApart, true},
      {"round-down", pool, Limit::Any, roundDown, true},
      {"pad-pool-explicitly", pool, Limit::Any, padExplicitly, true},
      {"pool-by-slices", pool, Limit::Any, poolBySlices, true},
      {"pool-by-reducing", pool, Limit::Any, poolByReducing, true},
  };
}

}  // namespace ferry
