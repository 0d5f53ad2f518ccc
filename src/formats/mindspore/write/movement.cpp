// Ops that rearrange, join and cut tensors, and those that make them from sizes.
#include <cmath>

#include "formats/mindspore/write/spelling.h"
#include "ops/assembly.h"
#include "ops/random.h"
#include "ops/shaping.h"
#include "ops/squeezing.h"

namespace ferry::mindspore {
namespace {

// Sizes come from the op, since its result's type abbreviates long formulas.
Spelled copy(Speller& out, const Node& node) {
  return reshape(out, out.input(), node.is<Reshape>() ? node.as<Reshape>()->shape : node.input()->shape());
}

Spelled squeezeAll(Speller& out, const Node& /*node*/) { return out.call("Squeeze", {out.input()}); }

Spelled permute(Speller& out, const Node& node) {
  return transpose(out, out.input(), node.as<Transpose>()->permutation);
}

Spelled broadcast(Speller& out, const Node& node) {
  return out.call("BroadcastTo", {out.input(), out.sizes(node.as<Broadcast>()->shape)});
}

Spelled tile(Speller& out, const Node& node) {
  return out.call("TileFusion", {out.input(), out.sizes(node.as<Tile>()->repeats)});
}

// StridedSlice in the form that lists its axes, and whose bounds are clamped.
struct SlicedAxes {
  void add(int64_t axis, const Dim& begin, const Dim& end, int64_t step) {
    axes.push_back(axis);
    begins.push_back(begin);
    ends.push_back(end);
    steps.push_back(step);
  }

  Term* appliedTo(Speller& out, Term* x) const {
    if (axes.empty()) return x;
    return out.call("StridedSlice", {x, out.sizes(begins), out.sizes(ends), out.ints(axes), out.ints(steps)});
  }

  Ints axes;
  Shape begins;
  Shape ends;
  Ints steps;
};

// Counted from the end where that makes it a constant.
Dim boundWithin(const Dim& bound, const Dim& size) {
  const Dim fromEnd = bound - size;
  if (bound.isStatic() || !fromEnd.isStatic()) return bound;
  return fromEnd == 0 ? INT32_MAX : fromEnd;
}

// If one axis shrinks, the kernel takes the others to run forwards. So reversing is a step of its own.
Spelled slice(Speller& out, const Node& node) {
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
  if (forwards.axes.empty() && reversed.axes.empty()) return copy(out, node);
  return reversed.appliedTo(out, forwards.appliedTo(out, out.input()));
}

Spelled updateSlice(Speller& out, const Node& node) {
  const Value* x = node.input();
  const Value* update = node.input(1);
  if (x->rank() == 0 || !update->dim(0).isStatic() ||
      part(x->shape(), 1, x->rank()) != part(update->shape(), 1, x->rank()))
    return missingOp();
  const int64_t count = update->dim(0).value();
  Term* rows = out.sizes({node.as<UpdateSlice>()->begin[0]}, Ints{1, 1});
  if (count > 1) rows = out.call("AddFusion", {rows, out.sizes(shapeOf(sequence(0, count)), Ints{count, 1})});
  return out.call("ScatterNdUpdate", {out.input(0), rows, out.input(1)});
}

Spelled join(Speller& out, const Node& node) {
  return out.call("Concat", out.inputs(), {{"axis", node.as<Concat>()->axis}});
}

Spelled split(Speller& out, const Node& node) {
  const Split& op = *node.as<Split>();
  if (!isStatic(op.sizes)) return cannotRun(Limit::DynamicShape, "with dynamic sizes");
  return out
      .addWhole("Split", out.inputs(), {{"count", op.sizes.size()}, {"sizes", fixedSizes(op.sizes)}, {"axis", op.axis}})
      .outputs;
}

Spelled pad(Speller& out, const Node& node) {
  const Pad& op = *node.as<Pad>();
  if (op.mode == Pad::Mode::Edge || op.mode == Pad::Mode::Wrap) return cannotRun(Limit::Attribute, "in this mode");
  Shape amounts;
  for (size_t axis = 0; axis < op.before.size(); ++axis)
    amounts.insert(amounts.end(), {op.before[axis], op.after[axis]});
  Terms inputs{out.input(), out.sizes(amounts)};
  if (op.mode != Pad::Mode::Constant)
    return out.call("PadFusion", inputs,
                    {{"border", op.mode == Pad::Mode::Reflect ? fb::Border::Reflect : fb::Border::Symmetric}});
  const Constant* fill = node.input(1)->constant();
  if (fill) return out.call("PadFusion", inputs, {{"value", fill->converted(DType::Float32).reals()[0]}});
  return out.call("PadFusion", joined(inputs, {out.input(1)}));
}

Spelled shape(Speller& out, const Node& node) {
  Term* sizes = out.call(Type::unranked(DType::Int32), "Shape", out.inputs());
  return node.output()->dtype() == DType::Int32 ? sizes : cast(out, sizes, node.output()->dtype());
}

Spelled count(Speller& out, const Node& node) {
  if (node.output()->dtype() != DType::Int32) return cannotRun(Limit::ElementType, text("on ", node.output()->dtype()));
  return out.call("Range", {out.size(0), out.size(node.as<Iota>()->count), out.size(1)});
}

Spelled random(Speller& out, const Node& node) {
  const Shape& shape = node.as<RandomUniform>()->shape;
  Term* numbers = out.call(Type::unranked(DType::Float32), "UniformReal", {out.sizes(padded(shape, 1))});
  return shape.empty() ? reshape(out, numbers, {}) : numbers;
}

}  // namespace

std::vector<Spelling> movementSpellings() {
  return {{&kindOf<Identity>, copy},
          {&kindOf<Reshape>, copy},
          {&kindOf<SqueezeAll>, squeezeAll},
          {&kindOf<Transpose>, permute},
          {&kindOf<Broadcast>, broadcast},
          {&kindOf<Tile>, tile},
          {&kindOf<Slice>, slice},
          {&kindOf<UpdateSlice>, updateSlice},
          {&kindOf<Concat>, join},
          {&kindOf<Split>, split},
          {&kindOf<Pad>, pad},
          {&kindOf<ShapeOf>, shape},
          {&kindOf<Iota>, count},
          {&kindOf<RandomUniform>, random}};
}

}  // namespace ferry::mindspore
