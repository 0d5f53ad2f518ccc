// Primitives that rearrange, join and cut tensors, and those that make them from sizes.
#include <algorithm>
#include <functional>

#include "formats/mindspore/data_types.h"
#include "formats/mindspore/read/reading.h"
#include "ops/formulas/segments.h"
#include "ops/formulas/short_formulas.h"
#include "ops/formulas/strided_slice.h"
#include "ops/random.h"
#include "ops/squeezing.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

// A size of 0 keeps the operand's, unless the operand is empty itself.
Expr readReshape(const Reading& n) {
  const Expr x = n[0];
  Shape shape = n.sizes(1);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == 0 && elementCount(x->shape()) != 0) shape[axis] = x->dim(static_cast<int64_t>(axis));
  return x.reshape(shape);
}

Expr readFlatten(const Reading& n) {
  const Expr x = n[0];
  const int64_t given = n.integer("axis");
  const int64_t axis = given == x->rank() ? given : resolveAxis(given, x->rank());
  return x.reshape({elementCount(part(x->shape(), 0, axis)), elementCount(part(x->shape(), axis, x->rank()))});
}

Expr readSqueeze(const Reading& n) {
  const Ints axes = n.ints({"axes", 1});
  return axes.empty() ? withoutUnitAxes(n[0]) : n[0].squeeze(axes);
}

Expr readTranspose(const Reading& n) {
  Ints permutation = n.ints(1);
  for (int64_t& axis : permutation) axis = resolveAxis(axis, n[0]->rank());
  return n[0].transpose(permutation);
}

// A size of -1 keeps the operand's.
Expr readBroadcast(const Reading& n) {
  Shape shape = n.sizes({"dims", 1});
  std::ranges::replace(shape, Dim(-1), Dim(1));
  return n[0].broadcast(shape);
}

Expr readTile(const Reading& n) {
  const Expr x = n[0];
  const Shape given = n.sizes(1);
  const Ints axes = n.ints("dims");
  Shape repeats(x->rank(), 1);
  for (size_t i = 0; i < given.size(); ++i)
    repeats[resolveAxis(i < axes.size() ? axes[i] : static_cast<int64_t>(i), x->rank())] = given[i];
  return x.apply(Tile{repeats});
}

Values readSplit(const Reading& n) {
  const Expr x = n[0];
  const int64_t axis = n.axis("axis", x->rank());
  Shape sizes = shapeOf(n.ints("sizes"));
  if (std::ranges::count(sizes, Dim(0)) == std::ssize(sizes))
    sizes.assign(n.outputCount, floorDiv(x->dim(axis), std::max<int64_t>(n.outputCount, 1)));
  if (const auto open = std::ranges::find(sizes, Dim(-1)); open != sizes.end())
    *open = x->dim(axis) - 1 - std::ranges::fold_left(sizes, Dim(0), std::plus());
  return n.b.addAll(Split{axis, sizes}, {x});
}

Values readUnstack(const Reading& n) {
  const int64_t axis = n.axis("axis", n[0]->rank());
  Values parts = n.b.addAll(Split{axis, Shape(n.outputCount, 1)}, {n[0]});
  for (Value*& part : parts) part = Expr(n.b, part).squeeze({axis});
  return parts;
}

// A size of -1 runs to the end.
Expr readSlice(const Reading& n) {
  Expr x = n[0];
  const Shape begins = n.sizes(1);
  const Shape sizes = n.sizes(2);
  const Ints axes = n.ints("axes", sequence(0, std::ssize(begins)));
  if (sizes.size() != begins.size() || axes.size() != begins.size())
    invalid("its starts, sizes and axes differ in number");
  for (size_t i = 0; i < axes.size(); ++i)
    x = x.narrow(axes[i], begins[i], choose(less(sizes[i], 0), x->dim(axes[i]) - begins[i], sizes[i]));
  return x;
}

// With five inputs it is ONNX's Slice. With fewer it is TensorFlow's StridedSlice, except that the runtime takes an
// ellipsis for exactly one whole axis.
Expr readStridedSlice(const Reading& n) {
  const Shape begins = n.sizes(1);
  const Shape ends = n.sizes(2);
  if (!n.has(4))
    return stridedSlice(
        n[0],
        {begins, ends, n.ints(3, Ints(begins.size(), 1)), n.integer("begin_mask") | n.integer("ellipsis_mask"),
         n.integer("end_mask") | n.integer("ellipsis_mask"), 0, n.integer("new_axis_mask"), n.integer("shrink_mask")});
  const Ints axes = n.ints(3);
  const Ints steps = n.ints(4);
  if (begins.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    invalid("its starts, ends, axes and steps differ in number");
  std::vector<SliceBounds> bounds;
  for (size_t i = 0; i < axes.size(); ++i) bounds.push_back({axes[i], begins[i], ends[i], steps[i]});
  return n[0].slice(bounds);
}

Expr readCrop(const Reading& n) {
  return cropped(n[0], n[1]->shape(), n.axis("axis", n[0]->rank()), n.ints("offsets"));
}

Expr readPad(const Reading& n) {
  const Expr x = n[0];
  const Shape amounts = n.sizes(1);
  if (std::ssize(amounts) != 2 * x->rank()) invalid("it has ", amounts.size(), " amounts for rank ", x->rank());
  const auto mode = n.choice<Pad::Mode>("border", {"Constant", "Reflect", "Symmetric"});
  Shape before;
  Shape after;
  for (size_t i = 0; i < amounts.size(); ++i) (i % 2 == 0 ? before : after).push_back(amounts[i]);
  if (mode != Pad::Mode::Constant) return x.pad(before, after, mode);
  return x.pad(before, after, Pad::Mode::Constant, n.has(2) ? n[2].reshape({}) : x.like(n.real("value")));
}

Expr readReverseSequence(const Reading& n) {
  const int64_t rank = n[0]->rank();
  return reverseSequence(n[0], n[1], n.axis("sequence_axis", rank), n.axis("batch_axis", rank));
}

Expr readTriangle(const Reading& n) {
  const Expr x = n[0];
  const Dim diagonal = n.has(1) ? n.size(1) : 0;
  const Dim& rows = x->dim(-2);
  const Dim& columns = x->dim(-1);
  const bool isLower = n.kind() == Kind::Tril;
  return bandMask(n.b, rows, columns, isLower ? rows : -diagonal, isLower ? diagonal : columns).select(x, x.like(0));
}

Expr readConstantOfShape(const Reading& n) {
  if (dtypeOf(n.integer("data_type")) == DType::Other) unsupported("we do not know the type of its result");
  return filled(n.b, n.sizes(0), n.real("value"), dtypeOf(n.integer("data_type")));
}

Values readRange(const Reading& n) {
  const auto operand = [&](size_t slot, int64_t attribute) {
    return n.has(2) ? n[slot].reshape({}) : sizeScalar(n.b, attribute, DType::Int32);
  };
  const Expr start = operand(0, n.integer("start"));
  const Expr length = operand(1, n.integer("limit")) - start;
  const Expr step = operand(2, n.integer("delta"));
  const Dim count = isFloat(start->dtype()) ? n.b.readSizes((length / step).unary(Unary::Ceil).cast(DType::Int32))[0]
                                            : ceilDiv(n.b.readSizes(length)[0], n.b.readSizes(step)[0]);
  return {iota(n.b, max(count, 0)).cast(start->dtype()) * step + start};
}

Expr likeInput(const Reading& n, double value) { return filled(n.b, n[0]->shape(), value, n[0]->element()); }

Values readUniform(const Reading& n) { return {n.b.add(RandomUniform{n.sizes(0)}, {})}; }

}  // namespace

std::vector<Respelling> movementRespellings() {
  return {
      {Kind::BroadcastTo, readBroadcast},
      {Kind::Concat, [](const Reading& n) { return concat(n.b, n.inputs(), n.axis("axis", n[0]->rank())); }},
      {Kind::ConstantOfShape, readConstantOfShape},
      {Kind::Crop, readCrop},
      {Kind::ExpandDims, [](const Reading& n) { return n[0].unsqueeze(n.ints(1)); }},
      {Kind::Fill, [](const Reading& n) { return n[0].reshape({}).broadcast(n.sizes(1)); }},
      {Kind::Flatten, readFlatten},
      {Kind::OnesLike, [](const Reading& n) { return likeInput(n, 1); }},
      {Kind::PadFusion, readPad},
      {Kind::Range, readRange},
      {Kind::Rank, [](const Reading& n) { return n.b.sizes({n[0]->rank()}, DType::Int32); }},
      {Kind::Reshape, readReshape},
      {Kind::ReverseSequence, readReverseSequence},
      {Kind::ReverseV2, [](const Reading& n) { return n[0].reverse(n.ints({"axes", 1})); }},
      {Kind::Shape, [](const Reading& n) { return n.b.sizes(n[0]->shape(), DType::Int32); }},
      {Kind::Size, [](const Reading& n) { return sizeScalar(n.b, elementCount(n[0]->shape()), DType::Int32); }},
      {Kind::SliceFusion, readSlice},
      {Kind::Split, readSplit},
      {Kind::Squeeze, readSqueeze},
      {Kind::Stack, [](const Reading& n) { return stack(n.b, n.inputs(), n.axis("axis", n[0]->rank() + 1)); }},
      {Kind::StridedSlice, readStridedSlice},
      {Kind::TileFusion, readTile},
      {Kind::Transpose, readTranspose},
      {Kind::Tril, readTriangle},
      {Kind::Triu, readTriangle},
      {Kind::UniformReal, readUniform},
      {Kind::Unsqueeze, [](const Reading& n) { return n[0].unsqueeze(n.ints("axes")); }},
      {Kind::Unstack, readUnstack},
      {Kind::ZerosLike, [](const Reading& n) { return likeInput(n, 0); }},
  };
}

}  // namespace ferry::mindspore
