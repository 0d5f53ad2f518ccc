// Ops that rearrange, join and cut tensors, and those that make them from sizes. The runtime merges a chain of them
// into one strided copy.
#include "formats/mnn/write/spelling.h"
#include "ops/assembly.h"
#include "ops/shaping.h"
#include "ops/squeezing.h"
#include "rewrite/analysis/emptiness.h"

namespace ferry::mnn {
namespace {

Spelled copy(Speller& out, const Node& /*node*/) { return out.call("Identity", out.inputs()); }

// Sizes come from the op, since its result's type abbreviates long formulas.
Spelled regroup(Speller& out, const Node& node) { return reshape(out, out.input(), node.as<Reshape>()->shape); }

Spelled squeezeAll(Speller& out, const Node& /*node*/) { return out.call("Squeeze", out.inputs(), {{"dims", Ints()}}); }

Spelled permute(Speller& out, const Node& node) {
  return out.call("Transpose", {out.input(), out.ints(node.as<Transpose>()->permutation)});
}

Spelled broadcast(Speller& out, const Node& node) {
  return out.call("BroadcastTo", {out.input(), out.sizes(node.as<Broadcast>()->shape)});
}

Spelled tile(Speller& out, const Node& node) {
  return out.call("Tile", {out.input(), out.sizes(node.as<Tile>()->repeats)});
}

// First the block that the slice spans, then steps through all of that. So StridedSlice needs no bounds, which it
// clamps in ways of its own.
Spelled slice(Speller& out, const Node& node) {
  const Slice& op = *node.as<Slice>();
  const Shape& whole = node.input()->shape();
  Shape begins;
  Shape spans;
  Shape requested;
  Ints steps;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    const Dim& count = op.shape[axis];
    const int64_t step = steps.emplace_back(count == 1 ? 1 : op.steps[axis]);
    // The runtime merges such a copy wrongly with the ones before and after it.
    if (step < 0) return cannotRun(Limit::Attribute, "backwards");
    if (step != 1 && mayBeZero(node, count)) return cannotRun(Limit::Attribute, "in steps where it may be empty");
    const Dim& span = spans.emplace_back(((count - 1) * step) + 1);
    const Dim& begin = begins.emplace_back(op.begin[axis]);
    // -1 is the rest of the axis, and a negative begin counts from its end. Both keep the operands constant.
    requested.push_back(!span.isStatic() && begin + span == whole[axis] ? -1 : span);
    const Dim fromEnd = begin - whole[axis];
    if (!begin.isStatic() && fromEnd.valueOr(0) < 0) begins.back() = fromEnd;
  }
  Term* x = out.input();
  const bool hasSteps = !allEqual(steps, 1);
  if (spans != whole || !hasSteps)
    x = out.call(x->type.withShape(spans), "SliceTf", {x, out.sizes(begins), out.sizes(requested)});
  if (!hasSteps) return x;
  const int64_t everyAxis = (int64_t{1} << whole.size()) - 1;
  Term* unused = out.ints(Ints(whole.size(), 0));
  return out.call("StridedSlice", {x, unused, unused, out.ints(steps)},
                  {{"begin_mask", everyAxis}, {"end_mask", everyAxis}});
}

Spelled join(Speller& out, const Node& node) {
  return out.call("Concat", out.inputs(), {{"axis", node.as<Concat>()->axis}});
}

Spelled pad(Speller& out, const Node& node) {
  const Pad& op = *node.as<Pad>();
  if (op.mode == Pad::Mode::Wrap) return cannotRun(Limit::Attribute, "in this mode");
  const Constant* fill = op.mode == Pad::Mode::Constant ? node.input(1)->constant() : nullptr;
  if (op.mode == Pad::Mode::Constant && (!fill || fill->uniformValue() != 0))
    return cannotRun(Limit::Attribute, "with another value than 0");
  Shape amounts;
  for (size_t axis = 0; axis < op.before.size(); ++axis)
    amounts.insert(amounts.end(), {op.before[axis], op.after[axis]});
  // fb::Border lists the modes in our order.
  return out.call("Padding", {out.input(), out.sizes(amounts)}, {{"border", op.mode}});
}

Spelled shape(Speller& out, const Node& /*node*/) { return out.call("Shape", out.inputs()); }

Spelled count(Speller& out, const Node& node) {
  if (node.output()->dtype() != DType::Int32) return cannotRun(Limit::ElementType, text("on ", node.output()->dtype()));
  return out.call("Range", {out.size(0), out.size(node.as<Iota>()->count), out.size(1)});
}

}  // namespace

std::vector<Spelling> movementSpellings() {
  return {{&kindOf<Identity>, copy},
          {&kindOf<Reshape>, regroup},
          {&kindOf<Transpose>, permute},
          {&kindOf<Broadcast>, broadcast},
          {&kindOf<Tile>, tile},
          {&kindOf<Slice>, slice},
          {&kindOf<Concat>, join},
          {&kindOf<Pad>, pad},
          {&kindOf<ShapeOf>, shape},
          {&kindOf<Iota>, count},
          {&kindOf<SqueezeAll>, squeezeAll}};
}

}  // namespace ferry::mnn
