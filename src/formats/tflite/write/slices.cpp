// Spellings of the ops that take or replace a part of a tensor.
//
// Bounds that are computed make LiteRT size the result anew at each run, outside any delegate. So they are constants
// wherever counting from the end and clamping can make them so.
#include <cmath>

#include "formats/tflite/write/spelling.h"
#include "ops/assembly.h"
#include "ops/shaping.h"

namespace ferry::tflite {
namespace {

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
  if (count == size && step == 1) return {0};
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

Spelled slice(Speller& out, const Node& node) {
  const Slice& op = *node.as<Slice>();
  Shape starts;
  Shape stops;
  int64_t endMask = 0;
  for (size_t axis = 0; axis < op.steps.size(); ++axis) {
    const Bounds bounds = boundsAlong(node, axis);
    starts.push_back(bounds.start);
    stops.push_back(bounds.stop.value_or(0));
    endMask |= bounds.stop ? 0 : int64_t{1} << axis;
  }
  // With computed bounds SLICE is the better one: where the result's shape is static, so is its tensor.
  if (allEqual(op.steps, 1) && !isStatic(joined(starts, stops))) return plainSlice(out, node);
  return out.call("STRIDED_SLICE", {out.input(), out.sizes(starts), out.sizes(stops), out.ints(op.steps)},
                  {{"end_mask", endMask}});
}

Spelled updateSlice(Speller& out, const Node& node) {
  return out.call("DYNAMIC_UPDATE_SLICE", {out.input(0), out.input(1), out.sizes(node.as<UpdateSlice>()->begin)});
}

}  // namespace

Term* plainSlice(Speller& out, const Node& slice) {
  const Slice& op = *slice.as<Slice>();
  Shape sizes = op.shape;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    if (!sizes[axis].isStatic() && op.begin[axis] + sizes[axis] == slice.input()->shape()[axis]) sizes[axis] = -1;
  return out.call("SLICE", {out.input(), out.sizes(op.begin), out.sizes(sizes)});
}

std::vector<Spelling> sliceSpellings() { return {{&kindOf<Slice>, slice}, {&kindOf<UpdateSlice>, updateSlice}}; }

}  // namespace ferry::tflite
