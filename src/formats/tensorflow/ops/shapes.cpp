// Ops that deal in shapes, or that move elements in a regular way.
#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/blocks.h"
#include "ops/formulas/generators.h"
#include "ops/formulas/short_formulas.h"
#include "ops/formulas/strided_slice.h"
#include "ops/indexing.h"

namespace ferry::tensorflow {
namespace {

DType sizeType(const Call& c) { return c.attributes.dtype("out_type", DType::Int32); }

Expr shapeTensor(const Expr& x, DType dtype) {
  return x->type().isRanked() ? Expr(x.builder(), x.builder().sizes(x->shape(), dtype)) : x.apply(ShapeOf{dtype});
}

Dim countOf(const Expr& x) {
  if (x->type().isRanked()) return elementCount(x->shape());
  return max(x.builder().readSizes(shapeTensor(x, DType::Int32).reduce(Reduce::Prod, {0}))[0], 0);
}

Outputs shapes(const Call& c) {
  Values results;
  for (size_t i = 0; i < c.count(); ++i) results.push_back(shapeTensor(c[i], sizeType(c)));
  return results;
}

Outputs reshape(const Call& c) {
  return (c[0]->type().isRanked() ? c[0] : c[0].reshape({countOf(c[0])})).reshape(c.sizes(1));
}

Outputs squeeze(const Call& c) {
  Ints axes = c.attributes.ints("squeeze_dims");
  if (!axes.empty()) return c[0].squeeze(axes);
  for (int64_t axis = 0; axis < c[0]->rank(); ++axis) {
    if (!provablyDifferent(c[0]->dim(axis), 1) && c[0]->dim(axis) != 1)
      unsupported("it drops every axis of size 1, and ", c[0]->dim(axis), " may be one; ", option("inputShapes"),
                  " may settle that");
    if (c[0]->dim(axis) == 1) axes.push_back(axis);
  }
  return c[0].squeeze(axes);
}

// For each shape, the axes along which it is 1; none at all if the shapes are equal.
Outputs broadcastGradientArgs(const Call& c) {
  const Shape first = c.sizes(0);
  const Shape second = c.sizes(1);
  const int64_t rank = std::max(std::ssize(first), std::ssize(second));
  Dim areEqual = 1;
  for (int64_t axis = 0; axis < rank; ++axis)
    areEqual = areEqual * equal(padded(first, rank)[axis], padded(second, rank)[axis]);
  Values results;
  for (Shape isOne : {padded(first, rank), padded(second, rank)}) {
    for (Dim& size : isOne) size = equal(size, 1) * (1 - areEqual);
    results.push_back(Expr(c.b, c.b.sizes(isOne, DType::Bool)).apply(NonZero()).squeeze({1}).cast(c[0]->dtype()));
  }
  return results;
}

Outputs linSpace(const Call& c) {
  const Dim count = max(c.size(2), 0);
  const Expr step = (c[1] - c[0]) / sizeScalar(c.b, max(count - 1, 1), c[0]->dtype());
  return iota(c.b, count).cast(c[0]->dtype()) * step + c[0];
}

// Old graphs start a concatenation from an empty vector, whatever the rank of the others.
Expr concatenated(const Call& c, Values parts, int64_t axis) {
  const auto isBlank = [](const Value* part) { return part->shape() == Shape{0}; };
  if (!std::ranges::all_of(parts, isBlank)) std::erase_if(parts, isBlank);
  return concat(c.b, parts, axis);
}

Outputs splitEvenly(const Call& c) {
  const int64_t count = c.attributes.integer("num_split");
  if (count < 1 || count > mostResults) invalid("it splits into ", count, " parts");
  const int64_t axis = c.axis(0, c[1]->rank());
  return c.b.addAll(Split{axis, Shape(count, floorDiv(c[1]->dim(axis), count))}, {c[1]});
}

Outputs splitBySizes(const Call& c) {
  const int64_t axis = c.axis(2, c[0]->rank());
  Shape sizes = c[1]->constant() ? shapeOf(c.ints(1)) : c.sizes(1);
  Dim rest = c[0]->dim(axis);
  for (const Dim& size : sizes) rest = rest - max(size, 0);
  for (Dim& size : sizes) size = choose(less(size, 0), rest, size);
  return c.b.addAll(Split{axis, sizes}, {c[0]});
}

Outputs unpack(const Call& c) {
  const int64_t count = c.attributes.integer("num");
  if (count < 1 || count > mostResults) invalid("it unpacks into ", count, " parts");
  const int64_t axis = resolveAxis(c.attributes.integer("axis"), c[0]->rank());
  Values parts = c.b.addAll(Split{axis, Shape(count, 1)}, {c[0]});
  for (Value*& part : parts) part = Expr(c.b, part).squeeze({axis});
  return parts;
}

Outputs slice(const Call& c) { return sliceBySizes(c[0], c.extents(1), c.sizes(2)); }

Outputs sliceWithMasks(const Call& c) {
  const Attributes& a = c.attributes;
  return stridedSlice(c[0], {c.sizes(1), c.sizes(2), c.ints(3), a.integer("begin_mask"), a.integer("end_mask"),
                             a.integer("ellipsis_mask"), a.integer("new_axis_mask"), a.integer("shrink_axis_mask")});
}

// The slice of a tensor of positions says where each new element goes.
Outputs updateWithMasks(const Call& c) {
  const Dim count = elementCount(c[0]->shape());
  Call positions = c;
  positions.inputs[0] = iota(c.b, count).reshape(c[0]->shape());
  const Expr chosen(c.b, sliceWithMasks(positions).values[0]);
  const Dim updates = elementCount(chosen->shape());
  const Expr values = c[4].broadcast(chosen->shape()).reshape({updates});
  return c[0].reshape({count}).apply(ScatterNd(), {chosen.reshape({updates, 1}), values}).reshape(c[0]->shape());
}

Outputs pad(const Call& c) {
  const auto [before, after] = c.pairs(1);
  const std::string mirror = c.attributes.string("mode");
  if (mirror.empty()) return c[0].apply(Pad{before, after}, {c.count() > 2 ? c[2].reshape({}) : c[0].like(0)});
  return c[0].apply(Pad{before, after, mirror == "REFLECT" ? Pad::Mode::Reflect : Pad::Mode::Symmetric});
}

Outputs roll(const Call& c) {
  const Shape shifts = c.sizes(1);
  const Ints axes = c.ints(2);
  if (shifts.size() != axes.size()) invalid("it has ", shifts.size(), " shifts for ", axes.size(), " axes");
  Expr x = c[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = x->dim(axes[i]);
    const Dim moved = floorMod(shifts[i], max(size, 1));
    x = concat(c.b, {x.narrow(axes[i], size - moved, moved), x.narrow(axes[i], 0, size - moved)}, axes[i]);
  }
  return x;
}

template <class Op>
Outputs blocks(const Call& c) {
  const bool isSquare = c.attributes.has("block_size");
  const auto [before, after] = c.pairs(isSquare ? 1 : 2);
  return c[0].apply(Op{isSquare ? Ints(2, c.attributes.integer("block_size")) : c.ints(1), before, after});
}

Outputs filledLike(const Call& c) { return filled(c.b, c[0]->shape(), c.variant, c[0]->element()); }

constexpr OpRow rows[] = {
    {"Shape ShapeN VariableShape", shapes},
    {"Size", [](const Call& c) -> Outputs { return sizeScalar(c.b, countOf(c[0]), sizeType(c)); }},
    {"Rank",
     [](const Call& c) -> Outputs { return sizeScalar(c.b, shapeTensor(c[0], DType::Int32)->dim(0), DType::Int32); }},
    {"BroadcastArgs",
     [](const Call& c) -> Outputs { return c.b.sizes(broadcastShapes(c.extents(0), c.extents(1)), c[0]->dtype()); }},
    {"BroadcastGradientArgs", broadcastGradientArgs, 0, "r0 r1"},
    {"Reshape", reshape},
    {"Squeeze", squeeze},
    {"ExpandDims", [](const Call& c) -> Outputs { return c[0].unsqueeze({c.integer(1)}); }},
    {"Transpose", [](const Call& c) -> Outputs { return c[0].transpose(c.ints(1)); }},
    {"BroadcastTo", [](const Call& c) -> Outputs { return c[0].apply(Broadcast{c.extents(1)}); }},
    {"Tile", [](const Call& c) -> Outputs { return c[0].apply(Tile{c.extents(1)}); }},
    {"Fill", [](const Call& c) -> Outputs { return c[1].reshape({}).broadcast(c.extents(0)); }},
    {"Empty", [](const Call& c) -> Outputs { return filled(c.b, c.extents(0), 0, c.attributes.dtype("dtype")); }},
    {"ZerosLike", filledLike, 0},
    {"OnesLike", filledLike, 1},
    {"Range", [](const Call& c) -> Outputs { return range(c[0], c[1], c[2]); }},
    {"LinSpace", linSpace},
    {"Concat", [](const Call& c) -> Outputs { return concatenated(c, c.operands(1, 0), c.integer(0)); }},
    {"ConcatV2", [](const Call& c) -> Outputs { return concatenated(c, c.operands(0, 1), c.integer(c.count() - 1)); }},
    {"ParallelConcat", [](const Call& c) -> Outputs { return concat(c.b, c.inputs, 0); }},
    {"Pack", [](const Call& c) -> Outputs { return stack(c.b, c.inputs, c.attributes.integer("axis")); }},
    {"Split", splitEvenly},
    {"SplitV", splitBySizes},
    {"Unpack", unpack},
    {"Slice", slice},
    {"StridedSlice", sliceWithMasks},
    {"TensorStridedSliceUpdate", updateWithMasks},
    {"StridedSliceAssign ResourceStridedSliceAssign", updateWithMasks, 0, "", true},
    {"ReverseV2", [](const Call& c) -> Outputs { return c[0].reverse(c.ints(1)); }},
    {"Roll", roll},
    {"Pad PadV2 MirrorPad", pad},
    {"SpaceToBatch SpaceToBatchND", blocks<SpaceToBatch>},
    {"BatchToSpace BatchToSpaceND", blocks<BatchToSpace>},
};

}  // namespace

OpRows shapeRows() { return rows; }

}  // namespace ferry::tensorflow
