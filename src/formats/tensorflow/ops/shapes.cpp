// Ops that deal in shapes, or that move elements in a regular way.
#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/blocks.h"
#include "ops/formulas/generators.h"
#include "ops/formulas/short_formulas.h"
#include "ops/formulas/strided_slice.h"
#include "ops/indexing.h"
#include "ops/squeezing.h"

namespace ferry::tensorflow {
namespace {

DType sizeType(const Reading& n) { return n.dtype("out_type", DType::Int32); }

Expr shapeTensor(const Expr& x, DType dtype) {
  return x->type().isRanked() ? Expr(x.builder(), x.builder().sizes(x->shape(), dtype)) : x.apply(ShapeOf{dtype});
}

Dim countOf(const Expr& x) {
  if (x->type().isRanked()) return elementCount(x->shape());
  return max(x.builder().readSizes(shapeTensor(x, DType::Int32).reduce(Reduce::Prod, {0}))[0], 0);
}

Values shapes(const Reading& n) {
  Values results;
  for (size_t i = 0; i < n.inputCount(); ++i) results.push_back(shapeTensor(n[i], sizeType(n)));
  return results;
}

Expr reshape(const Reading& n) {
  return (n[0]->type().isRanked() ? n[0] : n[0].reshape({countOf(n[0])})).reshape(n.sizes(1));
}

Expr squeeze(const Reading& n) {
  const Ints axes = n.ints("squeeze_dims");
  return axes.empty() ? withoutUnitAxes(n[0]) : n[0].squeeze(axes);
}

// For each shape, the axes along which it is 1; none at all if the shapes are equal.
Values broadcastGradientArgs(const Reading& n) {
  const Shape first = n.sizes(0);
  const Shape second = n.sizes(1);
  const int64_t rank = std::max(std::ssize(first), std::ssize(second));
  Dim areEqual = 1;
  for (int64_t axis = 0; axis < rank; ++axis)
    areEqual = areEqual * equal(padded(first, rank)[axis], padded(second, rank)[axis]);
  Values results;
  for (Shape isOne : {padded(first, rank), padded(second, rank)}) {
    for (Dim& size : isOne) size = equal(size, 1) * (1 - areEqual);
    results.push_back(Expr(n.b, n.b.sizes(isOne, DType::Bool)).apply(NonZero()).squeeze({1}).cast(n[0]->dtype()));
  }
  return results;
}

Expr linSpace(const Reading& n) {
  const Dim count = n.extent(2);
  const Expr step = (n[1] - n[0]) / sizeScalar(n.b, max(count - 1, 1), n[0]->dtype());
  return iota(n.b, count).cast(n[0]->dtype()) * step + n[0];
}

// Old graphs start a concatenation from an empty vector, whatever the rank of the others.
Expr concatenated(const Reading& n, Values parts, int64_t axis) {
  const auto isBlank = [](const Value* part) { return part->shape() == Shape{0}; };
  if (!std::ranges::all_of(parts, isBlank)) std::erase_if(parts, isBlank);
  return concat(n.b, parts, axis);
}

Values splitEvenly(const Reading& n) {
  const int64_t count = n.integer("num_split", 0);
  if (count < 1 || count > mostResults) invalid("it splits into ", count, " parts");
  const int64_t axis = n.axis(0, n[1]->rank());
  return n.b.addAll(Split{axis, Shape(count, floorDiv(n[1]->dim(axis), count))}, {n[1]});
}

Values splitBySizes(const Reading& n) {
  const int64_t axis = n.axis(2, n[0]->rank());
  Shape sizes = n.sizes(1);
  Dim rest = n[0]->dim(axis);
  for (const Dim& size : sizes) rest = rest - max(size, 0);
  for (Dim& size : sizes) size = choose(less(size, 0), rest, size);
  return n.b.addAll(Split{axis, sizes}, {n[0]});
}

Values unpack(const Reading& n) {
  const int64_t count = n.integer("num", 0);
  if (count < 1 || count > mostResults) invalid("it unpacks into ", count, " parts");
  const int64_t axis = n.axis("axis", n[0]->rank(), 0);
  Values parts = n.b.addAll(Split{axis, Shape(count, 1)}, {n[0]});
  for (Value*& part : parts) part = Expr(n.b, part).squeeze({axis});
  return parts;
}

Expr slice(const Reading& n) { return sliceBySizes(n[0], n.extents(1), n.sizes(2)); }

Expr sliceWithMasks(const Reading& n) {
  return stridedSlice(n[0],
                      {n.sizes(1), n.sizes(2), n.ints(3), n.integer("begin_mask", 0), n.integer("end_mask", 0),
                       n.integer("ellipsis_mask", 0), n.integer("new_axis_mask", 0), n.integer("shrink_axis_mask", 0)});
}

// The slice of a tensor of positions says where each new element goes.
Expr updateWithMasks(const Reading& n) {
  const Dim count = elementCount(n[0]->shape());
  const Expr positions = iota(n.b, count).reshape(n[0]->shape());
  const Expr chosen = sliceWithMasks(n.with({positions, n[1], n[2], n[3]}));
  const Dim updates = elementCount(chosen->shape());
  const Expr values = n[4].broadcast(chosen->shape()).reshape({updates});
  return n[0].reshape({count}).apply(ScatterNd(), {chosen.reshape({updates, 1}), values}).reshape(n[0]->shape());
}

Expr pad(const Reading& n) {
  const auto [before, after] = n.pairs(1);
  const std::string mirror = n.string("mode");
  if (mirror.empty()) return n[0].apply(Pad{before, after}, {n.has(2) ? n[2].reshape({}) : n[0].like(0)});
  return n[0].apply(Pad{before, after, mirror == "REFLECT" ? Pad::Mode::Reflect : Pad::Mode::Symmetric});
}

Expr roll(const Reading& n) {
  const Shape shifts = n.sizes(1);
  const Ints axes = n.ints(2);
  if (shifts.size() != axes.size()) invalid("it has ", shifts.size(), " shifts for ", axes.size(), " axes");
  Expr x = n[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = x->dim(axes[i]);
    const Dim moved = floorMod(shifts[i], max(size, 1));
    x = concat(n.b, {x.narrow(axes[i], size - moved, moved), x.narrow(axes[i], 0, size - moved)}, axes[i]);
  }
  return x;
}

template <class Op>
Expr blocks(const Reading& n) {
  const bool isSquare = n.has("block_size");
  const auto [before, after] = n.pairs(isSquare ? 1 : 2);
  return n[0].apply(Op{isSquare ? Ints(2, n.integer("block_size", 0)) : n.ints(1), before, after});
}

Expr filledLike(const Reading& n) { return filled(n.b, n[0]->shape(), n.variant<int>(), n[0]->element()); }

constexpr OpRow rows[] = {
    {"Shape ShapeN VariableShape", shapes},
    {"Size", [](const Reading& n) { return sizeScalar(n.b, countOf(n[0]), sizeType(n)); }},
    {"Rank", [](const Reading& n) { return sizeScalar(n.b, shapeTensor(n[0], DType::Int32)->dim(0), DType::Int32); }},
    {"BroadcastArgs",
     [](const Reading& n) { return n.b.sizes(broadcastShapes(n.extents(0), n.extents(1)), n[0]->dtype()); }},
    {"BroadcastGradientArgs", broadcastGradientArgs, 0, "r0 r1"},
    {"Reshape", reshape},
    {"Squeeze", squeeze},
    {"ExpandDims", [](const Reading& n) { return n[0].unsqueeze({n.integer(1)}); }},
    {"Transpose", [](const Reading& n) { return n[0].transpose(n.ints(1)); }},
    {"BroadcastTo", [](const Reading& n) { return n[0].apply(Broadcast{n.extents(1)}); }},
    {"Tile", [](const Reading& n) { return n[0].apply(Tile{n.extents(1)}); }},
    {"Fill", [](const Reading& n) { return n[1].reshape({}).broadcast(n.extents(0)); }},
    {"Empty", [](const Reading& n) { return filled(n.b, n.extents(0), 0, n.dtype("dtype")); }},
    {"ZerosLike", filledLike, 0},
    {"OnesLike", filledLike, 1},
    {"Range", [](const Reading& n) { return range(n[0], n[1], n[2]); }},
    {"LinSpace", linSpace},
    {"Concat", [](const Reading& n) { return concatenated(n, n.operands(1, 0), n.integer(0)); }},
    {"ConcatV2", [](const Reading& n) { return concatenated(n, n.operands(0, 1), n.integer(n.inputCount() - 1)); }},
    {"ParallelConcat", [](const Reading& n) { return concat(n.b, n.inputs(), 0); }},
    {"Pack", [](const Reading& n) { return stack(n.b, n.inputs(), n.integer("axis", 0)); }},
    {"Split", splitEvenly},
    {"SplitV", splitBySizes},
    {"Unpack", unpack},
    {"Slice", slice},
    {"StridedSlice", sliceWithMasks},
    {"TensorStridedSliceUpdate", updateWithMasks},
    {"StridedSliceAssign ResourceStridedSliceAssign", updateWithMasks, 0, "", true},
    {"ReverseV2", [](const Reading& n) { return n[0].reverse(n.ints(1)); }},
    {"Roll", roll},
    {"Pad PadV2 MirrorPad", pad},
    {"SpaceToBatch SpaceToBatchND", blocks<SpaceToBatch>},
    {"BatchToSpace BatchToSpaceND", blocks<BatchToSpace>},
};

}  // namespace

OpRows shapeRows() { return rows; }

}  // namespace ferry::tensorflow
