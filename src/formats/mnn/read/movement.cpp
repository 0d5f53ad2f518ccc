// Ops that rearrange, join and cut tensors, and those that deal in their sizes.
#include <algorithm>

#include "formats/mnn/read/reading.h"
#include "ir/core_ops.h"
#include "ops/formulas/generators.h"
#include "ops/formulas/segments.h"
#include "ops/formulas/short_formulas.h"
#include "ops/formulas/strided_slice.h"
#include "ops/squeezing.h"

namespace ferry::mnn {
namespace {

using fb::Kind;

Ints toChannelsLast(int64_t rank) {
  return rank < 3 ? sequence(0, rank) : layoutChange(Layout::ChannelsFirst, Layout::ChannelsLast, rank);
}

Expr readConvert(const Reading& n) {
  const auto to = n.enumerated<fb::Format>("to");
  n.giveFormat(to);
  const bool isLast = n.formatOf() == fb::Format::NHWC;
  if (isLast == (to == fb::Format::NHWC)) return n[0];
  const Ints permutation = toChannelsLast(n[0]->rank());
  return n[0].transpose(isLast ? inverse(permutation) : permutation);
}

// An op in TensorFlow's format sees a packed tensor with its channels last.
bool seesChannelsLast(const Reading& n, fb::Format format) {
  return n.formatOf() == fb::Format::NC4HW4 && format == fb::Format::NHWC;
}

Expr readReshape(const Reading& n) {
  const Expr x = n[0];
  Shape shape = n.sizes({"dims", 1});
  const Ints permutation = toChannelsLast(std::ssize(shape));
  const bool isTurned = seesChannelsLast(n, static_cast<fb::Format>(n.integer("format", int64_t{1})));
  if (isTurned && n.has(1)) shape = permuted(shape, inverse(permutation));
  // A 0 copies the operand's size, unless it comes from a tensor in TensorFlow's format.
  for (int64_t axis = 0; axis < std::ssize(shape) && (!n.has(1) || n.formatOf(1) != fb::Format::NHWC); ++axis)
    if (shape[axis] == 0) shape[axis] = x->dim(axis);
  if (!isTurned) return x.reshape(shape);
  return x.transpose(toChannelsLast(x->rank())).reshape(permuted(shape, permutation)).transpose(inverse(permutation));
}

Expr readFlatten(const Reading& n) {
  const Expr x = n[0];
  const Shape& shape = x->shape();
  const int64_t first = n.integer("axis") == x->rank() ? x->rank() : n.axis("axis", x->rank());
  const int64_t end = n.integer("end_axis") == 0 ? 1 : n.axis("end_axis", x->rank()) + 1;
  if (end == 1) return x.reshape({elementCount(part(shape, 0, first)), elementCount(part(shape, first, x->rank()))});
  if (end != x->rank() || first >= end)
    unsupported("the runtime gives it a wrong shape unless it ends at the last axis");
  return x.reshape(joined(part(shape, 0, first), {elementCount(part(shape, first, end))}));
}

Ints axesOf(const Reading& n) { return n.has("dims") || !n.has(1) ? n.ints("dims") : n.ints(1); }

Expr readSqueeze(const Reading& n) {
  const Ints axes = axesOf(n);
  return axes.empty() ? withoutUnitAxes(n[0]) : n[0].squeeze(axes);
}

Expr readTranspose(const Reading& n) {
  Ints reversed = sequence(0, n[0]->rank());
  std::ranges::reverse(reversed);
  Ints permutation = n.ints({"dims", 1}, reversed);
  for (int64_t& axis : permutation) axis = resolveAxis(axis, n[0]->rank());
  return n[0].transpose(permutation);
}

Expr readConcat(const Reading& n) { return concat(n.b, n.inputs(), n.axis("axis", n[0]->rank(), 0)); }

Values readUnpack(const Reading& n) {
  const int64_t axis = n.axis("axis", n[0]->rank());
  Values items;
  for (size_t i = 0; i < n.outputCount; ++i) items.push_back(n[0].narrow(axis, std::ssize(items), 1).squeeze({axis}));
  return items;
}

// The points are positions in Caffe's files. In others they are sizes, but that a single one is the size of every part
// for PyTorch, and their number otherwise.
Shape partSizes(const Reading& n, const Dim& whole) {
  const auto framework = n.enumerated<fb::Framework>("framework");
  Shape sizes = n.sizes({"points", 1});
  if (framework == fb::Framework::Caffe) {
    sizes.push_back(whole);
    for (size_t i = sizes.size() - 1; i > 0; --i) sizes[i] = sizes[i] - sizes[i - 1];
  } else if (!n.has(1) && sizes.size() <= 1) {
    const bool isSize = framework == fb::Framework::Torch && !sizes.empty();
    sizes.assign(n.outputCount, isSize ? Dim(sizes[0]) : floorDiv(whole, static_cast<int64_t>(n.outputCount)));
  } else if (const auto rest = std::ranges::find(sizes, Dim(-1)); rest != sizes.end()) {
    *rest = whole - std::ranges::fold_left(sizes, Dim(1), std::plus());
  }
  return sizes;
}

Values readSplit(const Reading& n) {
  const int64_t axis = n.axis("axis", n[0]->rank());
  Values parts;
  Dim begin = 0;
  for (const Dim& size : partSizes(n, n[0]->dim(axis))) {
    parts.push_back(n[0].narrow(axis, begin, size));
    begin = begin + size;
  }
  return parts;
}

Expr readSliceBySizes(const Reading& n) {
  Shape begin = n.sizes(1);
  for (int64_t axis = 0; axis < std::ssize(begin); ++axis)
    begin[axis] = begin[axis] + (less(begin[axis], 0) * n[0]->dim(axis));
  return sliceBySizes(n[0], begin, n.sizes(2));
}

Expr sliceOfListedAxes(const Reading& n) {
  const Shape starts = n.sizes(1);
  const Shape stops = n.sizes(2);
  const Ints axes = n.ints(3, sequence(0, std::ssize(starts)));
  const Ints steps = n.ints(4, Ints(starts.size(), 1));
  if (stops.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    invalid("its bounds, axes and steps differ in number");
  std::vector<SliceBounds> bounds;
  for (size_t i = 0; i < starts.size(); ++i) bounds.push_back({axes[i], starts[i], stops[i], steps[i]});
  return n[0].slice(bounds);
}

Expr readStridedSlice(const Reading& n) {
  if (n.flag("lists_axes")) return sliceOfListedAxes(n);
  n.refuseInputs({4});
  StridedSlice items{n.sizes(1),
                     n.sizes(2),
                     n.ints(3),
                     n.integer("begin_mask"),
                     n.integer("end_mask"),
                     n.integer("ellipsis_mask"),
                     n.integer("new_axis_mask"),
                     n.integer("shrink_mask")};
  // Going backwards, the runtime takes any negative end for the start of the axis.
  for (size_t i = 0; i < std::min({items.end.size(), items.strides.size(), size_t{maximumRank}}); ++i)
    if (items.strides[i] < 0 && items.end[i].valueOr(0) < 0) items.endMask |= int64_t{1} << i;
  return stridedSlice(n[0], items);
}

Expr readPadding(const Reading& n) {
  const Shape amounts = n.sizes(1);
  if (std::ssize(amounts) < 2 * n[0]->rank()) invalid("it has ", amounts.size(), " pads for ", n[0]->rank(), " axes");
  Shape before;
  Shape after;
  for (int64_t i = 0; i < 2 * n[0]->rank(); ++i) (i % 2 == 0 ? before : after).push_back(amounts[i]);
  const auto mode = n.choice<Pad::Mode>("border", {"Constant", "Reflect", "Symmetric", "Edge"});
  Value* fill = mode == Pad::Mode::Constant && n.has(2) ? static_cast<Value*>(n[2].reshape({})) : nullptr;
  return n[0].pad(before, after, mode, fill);
}

Expr readFill(const Reading& n) {
  n.giveFormat(n.formatOf(1));
  return n[1].reshape({}).broadcast(n.extents(0));
}

Expr readReverseSequence(const Reading& n) {
  const int64_t rank = n[0]->rank();
  return reverseSequence(n[0], n[1].cast(DType::Int32), n.axis("step_axis", rank), n.axis("batch_axis", rank));
}

Value* readShape(const Reading& n) {
  const fb::Format format = n.site.op->format();
  n.giveFormat(format);
  const int64_t rank = n[0]->rank();
  const Shape shape = seesChannelsLast(n, format) ? permuted(n[0]->shape(), toChannelsLast(rank)) : n[0]->shape();
  const Expr sizes(n.b, n.b.sizes(shape, DType::Int32));
  return sizes.slice({{0, n.flag("has_start") ? n.integer("start") : 0, n.flag("has_end") ? n.integer("end") : rank}});
}

Expr readCount(const Reading& n) {
  n.giveFormat(n.site.op->format());
  return sizeScalar(n.b, n.kind() == Kind::Rank ? n[0]->rank() : elementCount(n[0]->shape()), DType::Int32);
}

}  // namespace

std::vector<Respelling> movementRespellings() {
  return {
      {Kind::BroadcastTo, [](const Reading& n) { return n[0].broadcast(n.extents(1)); }},
      {Kind::Concat, readConcat},
      {Kind::ConvertTensor, readConvert},
      {Kind::Crop,
       [](const Reading& n) { return cropped(n[0], n[1]->shape(), n.axis("axis", n[0]->rank()), n.ints("offsets")); }},
      {Kind::ExpandDims, [](const Reading& n) { return n[0].unsqueeze({n.integer({"axis", 1})}); }},
      {Kind::Fill, readFill},
      {Kind::Flatten, readFlatten},
      {Kind::Identity, [](const Reading& n) { return n.inputs(); }},
      {Kind::Pack, [](const Reading& n) { return stack(n.b, n.inputs(), n.axis("axis", n[0]->rank() + 1)); }},
      {Kind::Padding, readPadding},
      {Kind::Permute, readTranspose},
      {Kind::Range, [](const Reading& n) { return range(n[0], n[1], n[2]); }},
      {Kind::Rank, readCount},
      {Kind::Reshape, readReshape},
      {Kind::Reverse, [](const Reading& n) { return n[0].reverse({n.axis(1, n[0]->rank())}); }},
      {Kind::ReverseSequence, readReverseSequence},
      {Kind::Shape, readShape},
      {Kind::Size, readCount},
      {Kind::Slice, readSplit},
      {Kind::SliceTf, readSliceBySizes},
      {Kind::Squeeze, readSqueeze},
      {Kind::StridedSlice, readStridedSlice},
      {Kind::Tile, [](const Reading& n) { return n[0].apply(Tile{n.extents(1)}); }},
      {Kind::Transpose, readTranspose},
      {Kind::Unpack, readUnpack},
      {Kind::Unsqueeze, [](const Reading& n) { return n[0].unsqueeze(axesOf(n)); }},
      {Kind::ZerosLike, [](const Reading& n) { return filled(n.b, n[0]->shape(), 0, n[0]->element()); }},
  };
}

}  // namespace ferry::mnn
