// Ops that reshape, reorder, cut, join and pad.
#include <algorithm>

#include "formats/onnx/read/reading.h"
#include "ops/resampling.h"
#include "ops/squeezing.h"

namespace ferry::onnx {
namespace {

// The axes in the order given, to which the node's other lists correspond. The default is the first `count` axes.
Ints listedAxes(const Reading& n, size_t index, int64_t count) {
  Ints axes = n.ints({"axes", index}, sequence(0, count));
  resolveAxes(axes, n[0]->rank());
  for (int64_t& axis : axes) axis = resolveAxis(axis, n[0]->rank());
  return axes;
}

bool isReadAtRunTime(const Dim& size) { return size.isSymbol() && size.lowerBound() < 0; }

// Any size that is read at run time may turn out to be Reshape's -1 or 0. A formula for each combination would grow
// exponentially, so the final shape is computed with tensor ops instead.
Shape resolvedAtRunTime(const Expr& x, Shape shape, bool copiesZeros) {
  Builder& b = x.builder();
  Expr sizes(b, b.sizes(shape, DType::Int32));
  if (copiesZeros) {
    Shape own = x->shape();
    own.resize(shape.size());
    sizes = sizes.binary(Binary::Equal, 0.0).select(b.sizes(own, DType::Int32), sizes);
  }
  const Expr divisor = (-sizes.reduce(Reduce::Prod, {0})).binary(Binary::Max, 1);
  const Expr rest = sizeScalar(b, elementCount(x->shape()), DType::Int32) / divisor;
  const Shape resolved = b.readSizes(sizes.binary(Binary::Less, 0.0).select(rest, sizes));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == -1 || isReadAtRunTime(shape[axis])) shape[axis] = max(resolved[axis], 0);
  return shape;
}

Expr reshape(const Reading& n) {
  Shape shape = n.sizes({"shape", 1});
  // Only a literal 0 copies the input's size. A size that comes from another tensor's shape stands for itself.
  const bool copiesZeros = !n.flag("allowzero");
  for (int64_t axis = 0; axis < std::ssize(shape) && copiesZeros; ++axis)
    if (shape[axis] == 0) shape[axis] = n[0]->dim(axis);
  const auto isOpen = [&](const Dim& size) {
    return isReadAtRunTime(size) && std::ranges::count(n[0]->shape(), size) == 0;
  };
  return n[0].reshape(std::ranges::any_of(shape, isOpen) ? resolvedAtRunTime(n[0], shape, copiesZeros) : shape);
}

Expr flatten(const Reading& n) {
  const Shape& shape = n[0]->shape();
  const int64_t rank = std::ssize(shape);
  const int64_t axis = n.integer("axis", 1) == rank ? rank : n.axis("axis", rank, 1);
  return n[0].reshape({elementCount(part(shape, 0, axis)), elementCount(part(shape, axis, rank))});
}

Expr squeeze(const Reading& n) {
  const Ints axes = n.ints({"axes", 1});
  return axes.empty() ? withoutUnitAxes(n[0]) : n[0].squeeze(axes);
}

Expr unsqueeze(const Reading& n) { return n[0].unsqueeze(n.ints({"axes", 1})); }

Expr transpose(const Reading& n) {
  Ints reversed = sequence(0, n[0]->rank());
  std::ranges::reverse(reversed);
  return n[0].transpose(n.ints("perm", reversed));
}

Expr join(const Reading& n) {
  // Exporters write an empty tensor of any rank.
  Values parts = n.inputs();
  const auto isEmptyVector = [](const Value* part) {
    return part && part->type().isRanked() && part->shape() == Shape{0};
  };
  if (!std::ranges::all_of(parts, isEmptyVector)) std::erase_if(parts, isEmptyVector);
  return concat(n.b, parts, n.integer("axis", n.opset < 4 ? std::optional<int64_t>(1) : std::nullopt));
}

Values split(const Reading& n) {
  const int64_t axis = n.axis("axis", n[0]->rank(), 0);
  if (n.has("split") || n.hasData(1)) return n.b.addAll(Split{axis, n.sizes({"split", 1})}, {n[0]});
  const auto count = static_cast<int64_t>(n.outputCount);
  if (count == 0) invalid("it has no outputs");
  const Dim total = n[0]->dim(axis);
  Shape sizes(count, n.opset < 18 ? floorDiv(total, count) : ceilDiv(total, count));
  if (n.opset >= 18) sizes.back() = total - sizes[0] * (count - 1);
  return n.b.addAll(Split{axis, sizes}, {n[0]});
}

Expr slice(const Reading& n) {
  const Shape starts = n.sizes({"starts", 1});
  const Shape ends = n.sizes({"ends", 2});
  const Ints axes = listedAxes(n, 3, std::ssize(starts));
  const Ints steps = n.ints({"steps", 4}, Ints(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    invalid("its starts, ends, axes and steps differ in number");
  std::vector<SliceBounds> bounds;
  for (size_t i = 0; i < starts.size(); ++i) {
    SliceBounds& next = bounds.emplace_back(axes[i], starts[i], ends[i], steps[i]);
    if (next.step >= 0) continue;
    // Walking backwards, ONNX Runtime starts no earlier than the first element, and takes the largest end for "all".
    if (const Dim size = n[0]->dim(next.axis); provablyAtMost(next.start, -size)) next.start = 0;
    if (next.stop == INT32_MAX || next.stop == INT64_MAX) next.stop = INT64_MIN;
  }
  return n[0].slice(bounds);
}

Expr pad(const Reading& n) {
  const Shape amounts = n.sizes({n.has("paddings") ? "paddings" : "pads", 1});
  const Ints axes = listedAxes(n, 3, n[0]->rank());
  if (amounts.size() != 2 * axes.size()) invalid("it has ", amounts.size(), " pads for ", axes.size(), " axes");
  Shape before(n[0]->rank());
  Shape after = before;
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  const auto mode = n.choice<Pad::Mode>("mode", {"constant", "reflect", "symmetric", "edge", "wrap"});
  return n[0].pad(before, after, mode, n.hasData(2) ? n[2] : n[0].like(n.real("value", 0)));
}

Expr centerCropPad(const Reading& n) {
  const Shape sizes = n.extents(1);
  const Ints axes = listedAxes(n, 2, n[0]->rank());
  if (sizes.size() != axes.size()) invalid("it has ", sizes.size(), " sizes for ", axes.size(), " axes");
  Shape before(n[0]->rank());
  Shape after = before;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - n[0]->dim(axes[i]);
    before[axes[i]] = floorDiv(growth + less(growth, 0), 2);  // halves round towards zero
    after[axes[i]] = growth - before[axes[i]];
  }
  return n[0].pad(before, after);
}

Expr tile(const Reading& n) {
  const Shape repeats = n.extents(1);
  return repeats == Shape(n[0]->rank(), 1) ? n[0] : n[0].apply(Tile{repeats});
}

bool isChannelMajor(const Reading& n) { return n.choice<bool>("mode", {"DCR", "CRD"}); }

Expr depthToSpace(const Reading& n) {
  return n[0].apply(DepthToSpace{.block = n.integer("blocksize"), .channelMajor = isChannelMajor(n)});
}

Expr spaceToDepth(const Reading& n) {
  const Expr y = n[0].apply(SpaceToDepth{.block = n.integer("blocksize")});
  if (!isChannelMajor(n)) return y;
  const Dim block = n.integer("blocksize");
  return y.reshape({y->dim(0), block * block, n[0]->dim(1), y->dim(2) * y->dim(3)})
      .transpose({0, 2, 1, 3})
      .reshape(y->shape());
}

}  // namespace

Respellings movementRespellings() {
  static const Respelling rows[] = {
      {"CenterCropPad", centerCropPad},
      {"Concat", join},
      {"DepthToSpace", depthToSpace},
      {"Expand", [](const Reading& n) { return n[0].broadcast(n.extents(1)); }},
      {"Flatten", flatten},
      {"Pad", pad},
      {"Reshape", reshape},
      {"Slice", slice},
      {"SpaceToDepth", spaceToDepth},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
  };
  return rows;
}

}  // namespace ferry::onnx
