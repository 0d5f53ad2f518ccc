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

namespace ferry::tflite {
namespace {

using enum Code;

// A complex tensor is read as a real one with one more axis, which only the reshaping operators let through.
bool isComplex(const Reading& op) { return op.inputTensor(0).type() == TensorType::COMPLEX64; }
int64_t rankOf(const Reading& op) { return op[0]->rank() - (isComplex(op) ? 1 : 0); }

Values readReshape(const Reading& op) {
  const Value* given = op.optional(1);
  const Ints option = intsOf(op.options<schema::ReshapeOptions>().new_shape());
  // Old files spell a scalar's shape as [0].
  Shape shape = given && given->rank() == 1 ? op.sizes(1) : shapeOf(option == Ints{0} ? Ints() : option);
  if (isComplex(op)) shape.emplace_back(2);
  return {op[0].reshape(shape)};
}

Values readSqueeze(const Reading& op) {
  Ints axes = intsOf(op.options<schema::SqueezeOptions>().squeeze_dims());
  const bool givesScalar = op.outputTensor(0).has_rank() && itemsOf(op.outputTensor(0).shape()).empty();
  if (givesScalar && !op[0]->type().isRanked()) return {op[0].apply(Reshape())};
  if (axes.empty())
    for (int64_t axis = 0; axis < rankOf(op); ++axis)
      if (op[0]->dim(axis) == 1) axes.push_back(axis);
  for (int64_t& axis : axes) axis = resolveAxis(axis, rankOf(op));
  // The declared rank shows whether a dynamic axis was meant to go too.
  const size_t declaredRank = itemsOf(op.outputTensor(0).shape()).size();
  if (!op[0]->type().isStatic() && declaredRank > 0 && declaredRank + axes.size() != static_cast<size_t>(rankOf(op)))
    unsupported("which axes it drops depends on dynamic sizes; ", option("inputShapes"), " would settle that");
  return {op[0].squeeze(axes)};
}

Values readExpandDims(const Reading& op) { return {op[0].unsqueeze({resolveAxis(op.integer(1), rankOf(op) + 1)})}; }

Values readTranspose(const Reading& op) { return {op[0].transpose(op.ints(1))}; }

Values readBroadcastTo(const Reading& op) { return {op[0].apply(Broadcast{op.sizes(1)})}; }

Values readBroadcastArgs(const Reading& op) {
  return {op.b.sizes(broadcastShapes(op.sizes(0), op.sizes(1)), op[0]->dtype())};
}

Values readFill(const Reading& op) { return {op[1].reshape({}).broadcast(op.sizes(0))}; }

Values readTile(const Reading& op) { return {op[0].apply(Tile{op.sizes(1)})}; }

Values readShape(const Reading& op) {
  return {op[0]->type().isRanked() ? op.b.sizes(op[0]->shape(), op.resultType())
                                   : op[0].apply(ShapeOf{op.resultType()})};
}

Values readRank(const Reading& op) { return {sizeScalar(op.b, op[0]->rank(), DType::Int32)}; }

Values readRange(const Reading& op) { return {range(op[0], op[1], op[2])}; }

Values readRandomUniform(const Reading& op) {
  const auto& options = op.options<schema::RandomOptions>();
  if (options.seed() != 0 || options.seed2() != 0) return passThrough(op);
  return {op.b.add(RandomUniform{op.sizes(0)}, {})};
}

Values readSlice(const Reading& op) { return {sliceBySizes(op[0], op.sizes(1), op.sizes(2))}; }

Values readStridedSlice(const Reading& op) {
  const auto& options = op.options<schema::StridedSliceOptions>();
  StridedSlice items{op.sizes(1),
                     op.sizes(2),
                     op.ints(3),
                     options.begin_mask(),
                     options.end_mask(),
                     options.ellipsis_mask(),
                     options.new_axis_mask(),
                     options.shrink_axis_mask()};
  for (size_t i = 0; options.offset() && i < std::min(items.begin.size(), items.end.size()); ++i)
    items.end[i] = items.begin[i] + items.end[i];
  return {stridedSlice(op[0], items)};
}

Values readReverse(const Reading& op) { return {op[0].reverse(op.ints(1))}; }

Values readUpdateSlice(const Reading& op) {
  Shape begin = op.sizes(2);
  if (std::ssize(begin) != op[0]->rank() || op[1]->rank() != op[0]->rank())
    invalid("its update does not fit ", op[0]->type());
  for (size_t axis = 0; axis < begin.size(); ++axis)
    begin[axis] = clamp(begin[axis], 0, op[0]->shape()[axis] - op[1]->shape()[axis]);
  return {op[0].apply(UpdateSlice{begin}, {op[1]})};
}

Values readConcatenation(const Reading& op) {
  const auto& options = op.options<schema::ConcatenationOptions>();
  Expr whole(op.b, op.b.add(Concat{resolveAxis(options.axis(), op[0]->rank())}, op.inputs()));
  // Unlike other kernels that move elements, this one rescales them.
  const Element declared = op.file->typeOf(op.outputTensor(0)).element;
  if (whole->isQuantized() && declared.isQuantized() && whole->element() != declared)
    whole = whole.apply(Quantize{declared});
  return {activated(whole, options.fused_activation_function())};
}

Values readPack(const Reading& op) {
  return {stack(op.b, op.inputs(), resolveAxis(op.options<schema::PackOptions>().axis(), op[0]->rank() + 1))};
}

Values splitEvenly(const Reading& op, const Expr& x, int64_t axis) {
  const auto count = static_cast<int64_t>(op.outputCount());
  return op.b.addAll(Split{axis, Shape(op.outputCount(), floorDiv(x->dim(axis), count))}, {x});
}

Values readSplit(const Reading& op) { return splitEvenly(op, op[1], op.axis(0, 1)); }

Values readSplitV(const Reading& op) {
  Split split{op.axis(2), op.sizes(1)};
  Dim rest = op[0]->dim(split.axis) - 1;
  for (const Dim& size : split.sizes) rest = rest - size;
  std::ranges::replace(split.sizes, Dim(-1), rest);
  return op.b.addAll(split, {op[0]});
}

Values readUnpack(const Reading& op) {
  const int64_t axis = resolveAxis(op.options<schema::UnpackOptions>().axis(), op[0]->rank());
  Values parts = op.b.addAll(Split{axis, Shape(op.outputCount(), 1)}, {op[0]});
  for (Value*& part : parts) part = Expr(op.b, part).squeeze({axis});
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

Values readPad(const Reading& op) {
  const auto [before, after] = beforeAndAfter(op.sizes(1));
  if (op.code != MIRROR_PAD) return {op[0].pad(before, after, Pad::Mode::Constant, op.optional(2))};
  const bool reflects = op.options<schema::MirrorPadOptions>().mode() == schema::MirrorPadMode::REFLECT;
  return {op[0].pad(before, after, reflects ? Pad::Mode::Reflect : Pad::Mode::Symmetric)};
}

template <class Blocks>
Values readBlocks(const Reading& op) {
  const auto [before, after] = beforeAndAfter(op.sizes(2));
  return {op[0].apply(Blocks{op.ints(1), before, after})};
}

}  // namespace

OperatorReaders shapeReaders() {
  return {
      {RESHAPE, 1, 2, readReshape},
      {SQUEEZE, 1, 1, readSqueeze},
      {EXPAND_DIMS, 2, 2, readExpandDims},
      {TRANSPOSE, 2, 2, readTranspose},
      {BROADCAST_TO, 2, 2, readBroadcastTo},
      {BROADCAST_ARGS, 2, 2, readBroadcastArgs},
      {FILL, 2, 2, readFill},
      {TILE, 2, 2, readTile},
      {SHAPE, 1, 1, readShape},
      {RANK, 1, 1, readRank},
      {RANGE, 3, 3, readRange},
      {RANDOM_UNIFORM, 1, 1, readRandomUniform},
      {SLICE, 3, 3, readSlice},
      {STRIDED_SLICE, 4, 4, readStridedSlice},
      {REVERSE_V2, 2, 2, readReverse},
      {DYNAMIC_UPDATE_SLICE, 3, 3, readUpdateSlice},
      {CONCATENATION, 1, anyNumber, readConcatenation},
      {PACK, 1, anyNumber, readPack},
      {SPLIT, 2, 2, readSplit},
      {SPLIT_V, 3, 3, readSplitV},
      {UNPACK, 1, 1, readUnpack},
      {PAD, 2, 3, readPad},
      {PADV2, 2, 3, readPad},
      {MIRROR_PAD, 2, 2, readPad},
      {SPACE_TO_BATCH_ND, 3, 3, readBlocks<SpaceToBatch>},
      {BATCH_TO_SPACE_ND, 3, 3, readBlocks<BatchToSpace>},
  };
}

}  // namespace ferry::tflite
