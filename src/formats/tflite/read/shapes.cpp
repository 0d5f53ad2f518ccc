// Readers of the operators that rearrange, join, part or make tensors.
#include <algorithm>
#include <array>

#include "formats/tflite/read/reading.h"
#include "ops/blocks.h"
#include "ops/conversion.h"
#include "ops/formulas/generators.h"
#include "ops/formulas/short_formulas.h"
#include "ops/formulas/strided_slice.h"
#include "ops/random.h"
#include "ops/squeezing.h"

namespace ferry::tflite {
namespace {

using enum Code;

// A complex tensor is read as a real one with one more axis, which only the reshaping operators let through.
bool isComplex(const Reading& n) { return n.op.inputTensor(0).type() == TensorType::COMPLEX64; }
int64_t rankOf(const Reading& n) { return n[0]->rank() - (isComplex(n) ? 1 : 0); }

Values readReshape(const Reading& n) {
  const Value* given = n.optional(1);
  const Ints option = n.ints("new_shape");
  // Old files spell a scalar's shape as [0].
  Shape shape = given && given->rank() == 1 ? n.sizes(1) : shapeOf(option == Ints{0} ? Ints() : option);
  if (isComplex(n)) shape.emplace_back(2);
  return {n[0].reshape(shape)};
}

Values readSqueeze(const Reading& n) {
  Ints axes = n.ints("squeeze_dims");
  const bool givesScalar = n.op.outputTensor(0).has_rank() && itemsOf(n.op.outputTensor(0).shape()).empty();
  if (givesScalar && !n[0]->type().isRanked()) return {n[0].apply(Reshape())};
  const size_t declaredRank = itemsOf(n.op.outputTensor(0).shape()).size();
  if (axes.empty() && declaredRank == 0 && !isComplex(n)) return {withoutUnitAxes(n[0])};
  if (axes.empty())
    for (int64_t axis = 0; axis < rankOf(n); ++axis)
      if (n[0]->dim(axis) == 1) axes.push_back(axis);
  for (int64_t& axis : axes) axis = resolveAxis(axis, rankOf(n));
  // The declared rank shows whether a dynamic axis was meant to go too.
  if (!n[0]->type().isStatic() && declaredRank > 0 && declaredRank + axes.size() != static_cast<size_t>(rankOf(n)))
    unsupported("which axes it drops depends on dynamic sizes; ", option("inputShapes"), " would settle that");
  return {n[0].squeeze(axes)};
}

Values readExpandDims(const Reading& n) { return {n[0].unsqueeze({n.axis(1, rankOf(n) + 1)})}; }

Values readTranspose(const Reading& n) { return {n[0].transpose(n.ints(1))}; }

Values readBroadcastTo(const Reading& n) { return {n[0].apply(Broadcast{n.sizes(1)})}; }

Values readBroadcastArgs(const Reading& n) {
  return {n.b.sizes(broadcastShapes(n.sizes(0), n.sizes(1)), n[0]->dtype())};
}

Values readFill(const Reading& n) { return {n[1].reshape({}).broadcast(n.sizes(0))}; }

Values readTile(const Reading& n) { return {n[0].apply(Tile{n.sizes(1)})}; }

Values readShape(const Reading& n) {
  return {n[0]->type().isRanked() ? n.b.sizes(n[0]->shape(), n.resultType()) : n[0].apply(ShapeOf{n.resultType()})};
}

Values readRank(const Reading& n) { return {sizeScalar(n.b, n[0]->rank(), DType::Int32)}; }

Values readRange(const Reading& n) { return {range(n[0], n[1], n[2])}; }

Values readRandomUniform(const Reading& n) {
  if (n.integer("seed") != 0 || n.integer("seed2") != 0) return passThrough(n);
  return {n.b.add(RandomUniform{n.sizes(0)}, {})};
}

Values readSlice(const Reading& n) { return {sliceBySizes(n[0], n.sizes(1), n.sizes(2))}; }

Values readStridedSlice(const Reading& n) {
  StridedSlice items{n.sizes(1),
                     n.sizes(2),
                     n.ints(3),
                     n.integer("begin_mask"),
                     n.integer("end_mask"),
                     n.integer("ellipsis_mask"),
                     n.integer("new_axis_mask"),
                     n.integer("shrink_axis_mask")};
  if (n.flag("offset"))
    for (size_t i = 0; i < std::min(items.begin.size(), items.end.size()); ++i)
      items.end[i] = items.begin[i] + items.end[i];
  return {stridedSlice(n[0], items)};
}

Values readReverse(const Reading& n) { return {n[0].reverse(n.ints(1))}; }

Values readUpdateSlice(const Reading& n) {
  Shape begin = n.sizes(2);
  if (std::ssize(begin) != n[0]->rank() || n[1]->rank() != n[0]->rank())
    invalid("its update does not fit ", n[0]->type());
  for (size_t axis = 0; axis < begin.size(); ++axis)
    begin[axis] = clamp(begin[axis], 0, n[0]->shape()[axis] - n[1]->shape()[axis]);
  return {n[0].apply(UpdateSlice{begin}, {n[1]})};
}

Values readConcatenation(const Reading& n) {
  Expr whole(n.b, n.b.add(Concat{n.axis("axis", n[0]->rank())}, n.inputs()));
  // Unlike other kernels that move elements, this one rescales them.
  const Element declared = n.op.file->typeOf(n.op.outputTensor(0)).element;
  if (whole->isQuantized() && declared.isQuantized() && whole->element() != declared)
    whole = whole.apply(Quantize{declared});
  return {activated(whole, n.activation())};
}

Values readPack(const Reading& n) { return {stack(n.b, n.inputs(), n.axis("axis", n[0]->rank() + 1))}; }

Values splitEvenly(const Reading& n, const Expr& x, int64_t axis) {
  const auto count = static_cast<int64_t>(n.outputCount);
  return n.b.addAll(Split{axis, Shape(n.outputCount, floorDiv(x->dim(axis), count))}, {x});
}

Values readSplit(const Reading& n) { return splitEvenly(n, n[1], n.axis(0, n[1]->rank())); }

Values readSplitV(const Reading& n) {
  Split split{n.axis(2, n[0]->rank()), n.sizes(1)};
  Dim rest = n[0]->dim(split.axis) - 1;
  for (const Dim& size : split.sizes) rest = rest - size;
  std::ranges::replace(split.sizes, Dim(-1), rest);
  return n.b.addAll(split, {n[0]});
}

Values readUnpack(const Reading& n) {
  const int64_t axis = n.axis("axis", n[0]->rank());
  Values parts = n.b.addAll(Split{axis, Shape(n.outputCount, 1)}, {n[0]});
  for (Value*& part : parts) part = Expr(n.b, part).squeeze({axis});
  return parts;
}

// From [count, 2].
std::array<Shape, 2> beforeAndAfter(const Shape& pairs) {
  std::array<Shape, 2> sides;
  for (size_t i = 0; i < pairs.size(); ++i) sides.at(i % 2).push_back(max(pairs[i], 0));
  if (std::ranges::any_of(pairs, [](const Dim& amount) { return amount.upperBound() < 0; }))
    invalid("its padding, ", pairs, ", is negative");
  return sides;
}

Values readPad(const Reading& n) {
  const auto [before, after] = beforeAndAfter(n.sizes(1));
  if (n.op.code != MIRROR_PAD) return {n[0].pad(before, after, Pad::Mode::Constant, n.optional(2))};
  const bool reflects = n.string("mode") == "REFLECT";
  return {n[0].pad(before, after, reflects ? Pad::Mode::Reflect : Pad::Mode::Symmetric)};
}

template <class Blocks>
Values readBlocks(const Reading& n) {
  const auto [before, after] = beforeAndAfter(n.sizes(2));
  return {n[0].apply(Blocks{n.ints(1), before, after})};
}

}  // namespace

OperatorReaders shapeReaders() {
  return {
      {RESHAPE, 1, 2, readReshape, Options::ReshapeOptions},
      {SQUEEZE, 1, 1, readSqueeze, Options::SqueezeOptions},
      {EXPAND_DIMS, 2, 2, readExpandDims},
      {TRANSPOSE, 2, 2, readTranspose},
      {BROADCAST_TO, 2, 2, readBroadcastTo},
      {BROADCAST_ARGS, 2, 2, readBroadcastArgs},
      {FILL, 2, 2, readFill},
      {TILE, 2, 2, readTile},
      {SHAPE, 1, 1, readShape, Options::ShapeOptions},
      {RANK, 1, 1, readRank},
      {RANGE, 3, 3, readRange},
      {RANDOM_UNIFORM, 1, 1, readRandomUniform, Options::RandomOptions},
      {SLICE, 3, 3, readSlice},
      {STRIDED_SLICE, 4, 4, readStridedSlice, Options::StridedSliceOptions},
      {REVERSE_V2, 2, 2, readReverse},
      {DYNAMIC_UPDATE_SLICE, 3, 3, readUpdateSlice},
      {CONCATENATION, 1, anyNumber, readConcatenation, Options::ConcatenationOptions},
      {PACK, 1, anyNumber, readPack, Options::PackOptions},
      {SPLIT, 2, 2, readSplit, Options::SplitOptions},
      {SPLIT_V, 3, 3, readSplitV, Options::SplitVOptions},
      {UNPACK, 1, 1, readUnpack, Options::UnpackOptions},
      {PAD, 2, 3, readPad},
      {PADV2, 2, 3, readPad},
      {MIRROR_PAD, 2, 2, readPad, Options::MirrorPadOptions},
      {SPACE_TO_BATCH_ND, 3, 3, readBlocks<SpaceToBatch>},
      {BATCH_TO_SPACE_ND, 3, 3, readBlocks<BatchToSpace>},
  };
}

}  // namespace ferry::tflite
