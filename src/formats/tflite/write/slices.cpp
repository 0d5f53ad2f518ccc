// Spellings of the ops that take or replace a part of a tensor.
//
// Bounds that are computed make LiteRT size the result anew at each run, outside any delegate. So they are constants
// wherever counting from the end and clamping can make them so.
#include <algorithm>
#include <array>

#include "formats/tflite/write/spelling.h"
#include "ops/assembly.h"
#include "ops/shaping.h"

namespace ferry::tflite {
namespace {

using enum Code;

// As in Python. Without a stop, the slice runs to the edge.
struct Bounds {
  Dim start;
  std::optional<Dim> stop;
};

// The constant that gives `position` once the axis is long.
int64_t asConstant(const Dim& position, const Dim& size) {
  constexpr int64_t large = 1 << 20;
  const int64_t fromStart = sizeWhenAxesAre(large, position);
  const int64_t fromEnd = sizeWhenAxesAre(large, position - size);
  return position.isStatic() || fromStart < -fromEnd ? fromStart : fromEnd;
}

Bounds boundsAlong(const Node& node, size_t axis) {
  const Slice& op = *node.as<Slice>();
  const Dim& size = node.input()->shape()[axis];
  const Dim& begin = op.begin[axis];
  const Dim& count = op.shape[axis];
  const int64_t step = op.steps[axis];
  const int64_t edge = step > 0 ? INT64_MAX : INT64_MIN;
  const auto givesIt = [&](int64_t start, int64_t stop) {
    const Slice slice = sliceOf({size}, {{0, start, stop, step}});
    return slice.begin[0] == begin && slice.shape[0] == count;
  };
  const Dim end = begin + count * step;
  const int64_t start = asConstant(begin, size);
  if (givesIt(start, edge)) return {start};
  if (const int64_t stop = asConstant(end, size); givesIt(start, stop)) return {start, stop};

  const auto counted = [&](const Dim& position) {
    return !position.isStatic() && (position - size).valueOr(0) < 0 ? position - size : position;
  };
  if (ceilDiv(step > 0 ? size - begin : begin + 1, std::abs(step)) == count) return {counted(begin)};
  // A position before the first element has to be counted from the end.
  return {counted(begin), end.lowerBound() >= 0 || step > 0 ? counted(end) : end - size};
}

bool hasUnitSteps(const Node& node) { return allEqual(node.as<Slice>()->steps, 1); }

// With computed bounds SLICE is the better one: where the result's shape is static, so is its tensor.
Choice chooseSlice(const Node& node) { return hasUnitSteps(node) && !hasConstantBounds(node) ? SLICE : STRIDED_SLICE; }

// onert's STRIDED_SLICE takes the last element where it should take none.
bool mayStartAtEnd(const Node& node) {
  const Slice& op = *node.as<Slice>();
  for (size_t axis = 0; axis < op.shape.size(); ++axis)
    if (op.begin[axis] != 0 && op.shape[axis].lowerBound() < 1) return true;
  return false;
}

void emitSlice(SubgraphWriter& out, Code code, const Node& node) {
  const Slice& op = *node.as<Slice>();
  const bool onertHasSlice =
      node.input()->element() == DType::Float32 && node.input()->rank() <= 4 && hasUnitSteps(node);
  if (code == SLICE || (out.file.isForOnert && onertHasSlice && mayStartAtEnd(node))) {
    Shape sizes = op.shape;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      if (!sizes[axis].isStatic() && op.begin[axis] + sizes[axis] == node.input()->shape()[axis]) sizes[axis] = -1;
    return out.add(SLICE, {node.input(), out.ints(op.begin), out.ints(sizes)});
  }
  Shape starts;
  Shape stops;
  int32_t endMask = 0;
  for (size_t axis = 0; axis < op.steps.size(); ++axis) {
    const Bounds bounds = boundsAlong(node, axis);
    starts.push_back(bounds.start);
    stops.push_back(bounds.stop.value_or(0));
    endMask |= bounds.stop ? 0 : 1 << axis;
  }
  out.add(code, {node.input(), out.ints(starts), out.ints(stops), out.ints(op.steps)},
          schema::CreateStridedSliceOptions(out.builder, 0, endMask));
}

// LiteRT prepares a loop's body even if the loop makes no pass.
Choice chooseUpdateSlice(const Node& node) {
  if (node.input()->rank() > 0 && node.input(1)->dim(0).isStatic() &&
      !provablyAtMost(node.input(1)->dim(0), node.input()->dim(0)))
    return lacks(Limit::EmptyTensor, "updates that may not fit");
  return DYNAMIC_UPDATE_SLICE;
}

void emitUpdateSlice(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input(0), node.input(1), out.ints(node.as<UpdateSlice>()->begin)});
}

constexpr auto spellings = std::to_array<Spelling>({
    {&kindOf<Slice>, chooseSlice, emitSlice},
    {&kindOf<UpdateSlice>, chooseUpdateSlice, emitUpdateSlice},
});

}  // namespace

bool hasConstantBounds(const Node& slice) {
  for (size_t axis = 0; !slice.op().symbols().empty() && axis < slice.input()->shape().size(); ++axis)
    if (const Bounds bounds = boundsAlong(slice, axis); !isStatic({bounds.start, bounds.stop.value_or(0)}))
      return false;
  return true;
}

std::span<const Spelling> sliceSpellings() { return spellings; }

}  // namespace ferry::tflite
