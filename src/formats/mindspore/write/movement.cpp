// Ops that rearrange, join and cut tensors, and those that make them from sizes.
#include <algorithm>
#include <cstdlib>

#include "formats/mindspore/write/spelling.h"
#include "ops/assembly.h"
#include "ops/random.h"
#include "ops/shaping.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

TensorIndices emitCopy(Emitter& e, const Node& node) {
  return {e.reshape(e.tensor(node.input()), node.input()->shape())};
}

// Sizes come from the op, since its result's type abbreviates long formulas.
TensorIndices emitReshape(Emitter& e, const Node& node) {
  return {e.reshape(e.tensor(node.input()), node.as<Reshape>()->shape)};
}

TensorIndices emitTranspose(Emitter& e, const Node& node) {
  return {e.transpose(e.tensor(node.input()), node.input()->shape(), node.as<Transpose>()->permutation)};
}

TensorIndices emitBroadcast(Emitter& e, const Node& node) {
  return {e.add(Kind::BroadcastTo, {e.tensor(node.input()), e.sizeTensor(node.as<Broadcast>()->shape)})};
}

TensorIndices emitTile(Emitter& e, const Node& node) {
  return {e.add(Kind::TileFusion, {e.tensor(node.input()), e.sizeTensor(node.as<Tile>()->repeats)})};
}

// StridedSlice in the form that lists its axes, and whose bounds are clamped.
struct SlicedAxes {
  void add(int64_t axis, const Dim& begin, const Dim& end, int64_t step) {
    axes.emplace_back(axis);
    begins.push_back(begin);
    ends.push_back(end);
    steps.emplace_back(step);
  }

  TensorIndex appliedTo(Emitter& e, TensorIndex x) const {
    if (axes.empty()) return x;
    return e.add(Kind::StridedSlice,
                 {x, e.sizeTensor(begins), e.sizeTensor(ends), e.sizeTensor(axes), e.sizeTensor(steps)});
  }

  Shape axes, begins, ends, steps;
};

// Counted from the end where that makes it a constant.
Dim boundWithin(const Dim& bound, const Dim& size) {
  const Dim fromEnd = bound - size;
  if (bound.isStatic() || !fromEnd.isStatic()) return bound;
  return fromEnd == 0 ? INT32_MAX : fromEnd;
}

// A Gather does the same without inferring shapes at each run.
Verdict judgeSlice(const Node& node) {
  const Slice& op = *node.as<Slice>();
  for (size_t axis = 0; axis < op.shape.size(); ++axis)
    if (!op.shape[axis].isStatic() && op.shape[axis] != node.input()->shape()[axis]) return {};
  return readsSizesFromData(node) && !isStatic(op.begin) ? refusal(Limit::DynamicShape, "from a computed index")
                                                         : Verdict();
}

// If one axis shrinks, the kernel takes the others to run forwards. So reversing is a step of its own.
TensorIndices emitSlice(Emitter& e, const Node& node) {
  const Slice& op = *node.as<Slice>();
  SlicedAxes forwards;
  SlicedAxes reversed;
  for (int64_t axis = 0; axis < node.input()->rank(); ++axis) {
    const Dim& size = node.input()->dim(axis);
    const Dim& count = op.shape[axis];
    const int64_t step = std::abs(op.steps[axis]);
    const Dim span = (count - 1) * step;
    const Dim begin = op.steps[axis] > 0 ? op.begin[axis] : op.begin[axis] - span;
    const Dim end = step == 1 ? begin + count : max(begin + span + 1, begin);
    if (op.steps[axis] < 0 && count != 1) reversed.add(axis, -1, -count - 1, -1);
    if (count != size) forwards.add(axis, boundWithin(begin, size), boundWithin(end, size), count == 1 ? 1 : step);
  }
  const TensorIndex x = e.tensor(node.input());
  if (forwards.axes.empty() && reversed.axes.empty()) return emitCopy(e, node);
  return {reversed.appliedTo(e, forwards.appliedTo(e, x))};
}

Verdict judgeUpdateSlice(const Node& node) {
  const Value* x = node.input();
  const Value* rows = node.input(1);
  const bool takesRows =
      x->rank() > 0 && rows->dim(0).isStatic() && part(x->shape(), 1, x->rank()) == part(rows->shape(), 1, x->rank());
  return takesRows ? Verdict() : missingOp();
}

TensorIndices emitUpdateSlice(Emitter& e, const Node& node) {
  const int64_t count = node.input(1)->dim(0).value();
  TensorIndex rows = e.tensor(e.sizes({node.as<UpdateSlice>()->begin[0]}, DType::Int32, Ints{1, 1}));
  if (count > 1)
    rows = e.add(Kind::AddFusion, {rows, e.constant(Tensor::ofInts(DType::Int32, {count, 1}, sequence(0, count)))});
  return {e.scatter(Kind::ScatterNdUpdate, e.tensor(node.input()), rows, e.tensor(node.input(1)))};
}

TensorIndices emitConcat(Emitter& e, const Node& node) {
  return {e.add({Kind::Concat, fb::CreateAxis(e.out(), node.as<Concat>()->axis)}, e.tensors(node.inputs()))};
}

Verdict judgeSplit(const Node& node) {
  return isStatic(node.as<Split>()->sizes) ? Verdict() : refusal(Limit::DynamicShape, "with dynamic sizes");
}

TensorIndices emitSplit(Emitter& e, const Node& node) {
  const Split& op = *node.as<Split>();
  const auto attributes = fb::CreateSplit(e.out(), std::ssize(op.sizes), e.list(fixedSizes(op.sizes)), op.axis);
  return e.addAll({Kind::Split, attributes}, {e.tensor(node.input())}, typesOf(node.outputs()));
}

Verdict judgePad(const Node& node) {
  const Pad& op = *node.as<Pad>();
  const Value* x = node.input();
  if (op.mode == Pad::Mode::Edge || op.mode == Pad::Mode::Wrap) return refusal(Limit::Attribute, "in this mode");
  // Computed amounts are how lists grow, and the kernel overruns an empty operand.
  if (op.mode == Pad::Mode::Constant && !isStatic(joined(op.before, op.after)))
    return refusal(Limit::DynamicShape, "with dynamic amounts");
  if (x->isQuantized()) {
    const Constant* fill = op.mode == Pad::Mode::Constant ? node.input(1)->constant() : nullptr;
    if (!fill || fill->uniformValue() != 0 || x->rank() != 4)
      return refusal(Limit::Quantization, "on int8 in this form");
  }
  for (int64_t axis = 0; axis < x->rank() && op.mode != Pad::Mode::Constant; ++axis)
    if (max(op.before[axis], op.after[axis]).lowerBound() >= x->dim(axis).upperBound())
      return refusal(Limit::Attribute, "with a mirror image wider than the tensor");
  return {};
}

TensorIndices emitPad(Emitter& e, const Node& node) {
  const Pad& op = *node.as<Pad>();
  Shape amounts;
  for (size_t axis = 0; axis < op.before.size(); ++axis)
    amounts.insert(amounts.end(), {op.before[axis], op.after[axis]});
  TensorIndices inputs{e.tensor(node.input()), e.sizeTensor(amounts)};
  double fill = 0;
  if (op.mode == Pad::Mode::Constant) {
    if (const Constant* known = node.input(1)->constant())
      fill = known->converted(DType::Float32).reals()[0];
    else
      inputs.push_back(e.tensor(node.input(1)));
  }
  const auto attributes = fb::CreatePad(e.out(), 0, static_cast<fb::Border>(op.mode), static_cast<float>(fill));
  return {e.add({Kind::PadFusion, attributes}, inputs)};
}

TensorIndices emitShapeOf(Emitter& e, const Node& node) {
  TensorIndex x = e.tensor(node.input());
  if (node.input()->dtype() == DType::Bool) x = e.cast(x, DType::Int32);  // the kernel for bool crashes
  const TensorIndex sizes = e.add(Kind::Shape, {x}, DType::Int32);
  return {node.output()->dtype() == DType::Int32 ? sizes : e.cast(sizes, node.output()->dtype())};
}

TensorIndices emitIota(Emitter& e, const Node& node) {
  const auto scalar = [&](const Dim& number) { return e.sizeTensor({number}, Ints()); };
  return {e.add(Kind::Range, {scalar(0), scalar(node.as<Iota>()->count), scalar(1)})};
}

TensorIndices emitRandomUniform(Emitter& e, const Node& node) {
  const Shape& shape = node.as<RandomUniform>()->shape;
  const TensorIndex numbers = e.add(Kind::UniformReal, {e.sizeTensor(padded(shape, 1))}, DType::Float32);
  return {shape.empty() ? e.reshape(numbers, {}) : numbers};
}

}  // namespace

std::vector<Spelling> movementSpellings() {
  return {{&kindOf<Identity>, plain | quantizedAlike, highestRank, nullptr, emitCopy},
          {&kindOf<Reshape>, plain | quantizedAlike, highestRank, nullptr, emitReshape},
          {&kindOf<Transpose>, plain | quantizedAlike, 6, nullptr, emitTranspose},
          {&kindOf<Broadcast>, plain, 7, nullptr, emitBroadcast},
          {&kindOf<Tile>, plain, 7, nullptr, emitTile},
          {&kindOf<Slice>, numbers | quantizedAlike, 7, judgeSlice, emitSlice},
          {&kindOf<UpdateSlice>, numbers, 7, judgeUpdateSlice, emitUpdateSlice},
          {&kindOf<Concat>, plain | quantized, highestRank, nullptr, emitConcat},
          {&kindOf<Split>, numbers, highestRank, judgeSplit, emitSplit},
          {&kindOf<Pad>, floats | quantizedAlike, 6, judgePad, emitPad},
          {&kindOf<ShapeOf>, unchecked, highestRank, nullptr, emitShapeOf},
          {&kindOf<Iota>, integers, highestRank, nullptr, emitIota},
          {&kindOf<RandomUniform>, floats, highestRank, nullptr, emitRandomUniform}};
}

}  // namespace ferry::mindspore
