// Primitives that rearrange, join and cut tensors, and those that make them from sizes.
#include <algorithm>
#include <functional>

#include "formats/mindspore/data_types.h"
#include "formats/mindspore/read/reading.h"
#include "ops/formulas/segments.h"
#include "ops/formulas/strided_slice.h"
#include "ops/random.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

Ints axesOf(const Reading& r) { return intsOf(r.attributes<fb::Axes>().axes()); }

int64_t axisOf(const Reading& r, int64_t rank) { return resolveAxis(r.attributes<fb::Axis>().axis(), rank); }

// A size of 0 keeps the operand's, unless the operand is empty itself.
Values readReshape(const Reading& r) {
  const Expr x = r.input();
  Shape shape = r.sizes(1);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == 0 && elementCount(x->shape()) != 0) shape[axis] = x->dim(static_cast<int64_t>(axis));
  return {x.reshape(shape)};
}

Values readFlatten(const Reading& r) {
  const Expr x = r.input();
  const int64_t given = r.attributes<fb::Flatten>().axis();
  const int64_t axis = given == x->rank() ? given : resolveAxis(given, x->rank());
  return {x.reshape({elementCount(part(x->shape(), 0, axis)), elementCount(part(x->shape(), axis, x->rank()))})};
}

Values readSqueeze(const Reading& r) {
  const Expr x = r.input();
  const Ints axes = r.has(1) ? r.ints(1) : axesOf(r);
  if (!axes.empty()) return {x.squeeze(axes)};
  Ints sizes = fixedSizes(x->shape());
  std::erase(sizes, 1);
  return {x.reshape(shapeOf(sizes))};
}

Values readTranspose(const Reading& r) {
  Ints permutation = r.ints(1);
  for (int64_t& axis : permutation) axis = resolveAxis(axis, r.input()->rank());
  return {r.input().transpose(permutation)};
}

// A size of -1 keeps the operand's.
Values readBroadcast(const Reading& r) {
  Shape shape = r.has(1) ? r.sizes(1) : shapeOf(intsOf(r.attributes<fb::Dims>().dims()));
  std::ranges::replace(shape, Dim(-1), Dim(1));
  return {r.input().broadcast(shape)};
}

Values readTile(const Reading& r) {
  const Expr x = r.input();
  const Shape given = r.sizes(1);
  const Ints axes = intsOf(r.attributes<fb::Dims>().dims());
  Shape repeats(x->rank(), 1);
  for (size_t i = 0; i < given.size(); ++i)
    repeats[resolveAxis(i < axes.size() ? axes[i] : static_cast<int64_t>(i), x->rank())] = given[i];
  return {x.apply(Tile{repeats})};
}

Values readSplit(const Reading& r) {
  const auto& a = r.attributes<fb::Split>();
  const Expr x = r.input();
  const int64_t axis = resolveAxis(a.axis(), x->rank());
  Shape sizes = shapeOf(intsOf(a.sizes()));
  if (std::ranges::count(sizes, Dim(0)) == std::ssize(sizes))
    sizes.assign(r.outputCount(), floorDiv(x->dim(axis), std::max<int64_t>(r.outputCount(), 1)));
  if (const auto open = std::ranges::find(sizes, Dim(-1)); open != sizes.end())
    *open = x->dim(axis) - 1 - std::ranges::fold_left(sizes, Dim(0), std::plus());
  return r.b.addAll(Split{axis, sizes}, {x});
}

Values readUnstack(const Reading& r) {
  const int64_t axis = axisOf(r, r.input()->rank());
  Values parts = r.b.addAll(Split{axis, Shape(r.outputCount(), 1)}, {r.input()});
  for (Value*& part : parts) part = Expr(r.b, part).squeeze({axis});
  return parts;
}

// A size of -1 runs to the end.
Values readSlice(const Reading& r) {
  Expr x = r.input();
  const Shape begins = r.sizes(1);
  const Shape sizes = r.sizes(2);
  const Ints axes = axesOf(r).empty() ? sequence(0, std::ssize(begins)) : axesOf(r);
  if (sizes.size() != begins.size() || axes.size() != begins.size())
    invalid("its starts, sizes and axes differ in number");
  for (size_t i = 0; i < axes.size(); ++i)
    x = x.narrow(axes[i], begins[i], choose(less(sizes[i], 0), x->dim(axes[i]) - begins[i], sizes[i]));
  return {x};
}

// With five inputs it is ONNX's Slice, and otherwise TensorFlow's StridedSlice, but for an ellipsis, which the runtime
// takes for one axis.
Values readStridedSlice(const Reading& r) {
  const auto& a = r.attributes<fb::StridedSlice>();
  const Shape begins = r.sizes(1);
  const Shape ends = r.sizes(2);
  if (!r.has(4))
    return {stridedSlice(
        r.input(), {begins, ends, r.has(3) ? r.ints(3) : Ints(begins.size(), 1), a.begin_mask() | a.ellipsis_mask(),
                    a.end_mask() | a.ellipsis_mask(), 0, a.new_axis_mask(), a.shrink_mask()})};
  const Ints axes = r.ints(3);
  const Ints steps = r.ints(4);
  if (begins.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    invalid("its starts, ends, axes and steps differ in number");
  std::vector<SliceBounds> bounds;
  for (size_t i = 0; i < axes.size(); ++i) bounds.push_back({axes[i], begins[i], ends[i], steps[i]});
  return {r.input().slice(bounds)};
}

Values readCrop(const Reading& r) {
  const auto& a = r.attributes<fb::Crop>();
  Expr x = r.input();
  const int64_t first = resolveAxis(a.axis(), x->rank());
  for (int64_t axis = first; axis < x->rank(); ++axis) {
    const size_t count = itemsOf(a.offsets()).size();
    x = x.narrow(axis, count == 0 ? 0 : itemAt(a.offsets(), count == 1 ? 0 : axis - first, "offset"),
                 r.input(1)->dim(axis));
  }
  return {x};
}

Values readPad(const Reading& r) {
  const auto& a = r.attributes<fb::Pad>();
  const Expr x = r.input();
  const Shape amounts = r.sizes(1);
  if (std::ssize(amounts) != 2 * x->rank()) invalid("it has ", amounts.size(), " amounts for rank ", x->rank());
  if (a.border() < fb::Border::Constant || a.border() > fb::Border::Symmetric) unsupported("we do not know its mode");
  Shape before;
  Shape after;
  for (size_t i = 0; i < amounts.size(); ++i) (i % 2 == 0 ? before : after).push_back(amounts[i]);
  if (a.border() != fb::Border::Constant) return {x.pad(before, after, static_cast<Pad::Mode>(a.border()))};
  return {x.pad(before, after, Pad::Mode::Constant, r.has(2) ? r.input(2).reshape({}) : x.like(a.value()))};
}

Values readReverseSequence(const Reading& r) {
  const auto& a = r.attributes<fb::ReverseSequence>();
  const int64_t rank = r.input()->rank();
  return {
      reverseSequence(r.input(), r.input(1), resolveAxis(a.sequence_axis(), rank), resolveAxis(a.batch_axis(), rank))};
}

Values readTriangle(const Reading& r) {
  const Expr x = r.input();
  const Dim diagonal = r.has(1) ? r.size(1) : 0;
  const Dim& rows = x->dim(-2);
  const Dim& columns = x->dim(-1);
  const bool isLower = r.kind() == Kind::Tril;
  return {bandMask(r.b, rows, columns, isLower ? rows : -diagonal, isLower ? diagonal : columns).select(x, x.like(0))};
}

Values readConstantOfShape(const Reading& r) {
  const auto& a = r.attributes<fb::ConstantOfShape>();
  if (dtypeOf(a.data_type()) == DType::Other) unsupported("we do not know the type of its result");
  return {filled(r.b, r.sizes(0), itemAt(a.value(), 0, "value"), dtypeOf(a.data_type()))};
}

Values readRange(const Reading& r) {
  const auto& a = r.attributes<fb::Range>();
  const auto operand = [&](size_t slot, int64_t attribute) {
    return r.has(2) ? r.input(slot).reshape({}) : sizeScalar(r.b, attribute, DType::Int32);
  };
  const Expr start = operand(0, a.start());
  const Expr length = operand(1, a.limit()) - start;
  const Expr step = operand(2, a.delta());
  const Dim count = isFloat(start->dtype()) ? r.b.readSizes((length / step).unary(Unary::Ceil).cast(DType::Int32))[0]
                                            : ceilDiv(r.b.readSizes(length)[0], r.b.readSizes(step)[0]);
  return {iota(r.b, max(count, 0)).cast(start->dtype()) * step + start};
}

Values likeInput(const Reading& r, double value) {
  return {filled(r.b, r.input()->shape(), value, r.input()->element())};
}

Values readUniform(const Reading& r) { return {r.b.add(RandomUniform{r.sizes(0)}, {})}; }

}  // namespace

std::vector<Respelling> movementRespellings() {
  return {
      {Kind::BroadcastTo, readBroadcast},
      {Kind::Concat,
       [](const Reading& r) -> Values { return {concat(r.b, r.inputs(), axisOf(r, r.input()->rank()))}; }},
      {Kind::ConstantOfShape, readConstantOfShape},
      {Kind::Crop, readCrop},
      {Kind::ExpandDims, [](const Reading& r) -> Values { return {r.input().unsqueeze(r.ints(1))}; }},
      {Kind::Fill, [](const Reading& r) -> Values { return {r.input().reshape({}).broadcast(r.sizes(1))}; }},
      {Kind::Flatten, readFlatten},
      {Kind::OnesLike, [](const Reading& r) { return likeInput(r, 1); }},
      {Kind::PadFusion, readPad},
      {Kind::Range, readRange},
      {Kind::Rank, [](const Reading& r) -> Values { return {r.b.sizes({r.input()->rank()}, DType::Int32)}; }},
      {Kind::Reshape, readReshape},
      {Kind::ReverseSequence, readReverseSequence},
      {Kind::ReverseV2,
       [](const Reading& r) -> Values { return {r.input().reverse(r.has(1) ? r.ints(1) : axesOf(r))}; }},
      {Kind::Shape, [](const Reading& r) -> Values { return {r.b.sizes(r.input()->shape(), DType::Int32)}; }},
      {Kind::Size,
       [](const Reading& r) -> Values { return {sizeScalar(r.b, elementCount(r.input()->shape()), DType::Int32)}; }},
      {Kind::SliceFusion, readSlice},
      {Kind::Split, readSplit},
      {Kind::Squeeze, readSqueeze},
      {Kind::Stack,
       [](const Reading& r) -> Values { return {stack(r.b, r.inputs(), axisOf(r, r.input()->rank() + 1))}; }},
      {Kind::StridedSlice, readStridedSlice},
      {Kind::TileFusion, readTile},
      {Kind::Transpose, readTranspose},
      {Kind::Tril, readTriangle},
      {Kind::Triu, readTriangle},
      {Kind::UniformReal, readUniform},
      {Kind::Unsqueeze, [](const Reading& r) -> Values { return {r.input().unsqueeze(axesOf(r))}; }},
      {Kind::Unstack, readUnstack},
      {Kind::ZerosLike, [](const Reading& r) { return likeInput(r, 0); }},
  };
}

}  // namespace ferry::mindspore
