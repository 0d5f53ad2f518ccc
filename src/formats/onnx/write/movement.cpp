// Ops that move elements, and those that make a tensor from sizes.
#include <algorithm>
#include <array>

#include "formats/onnx/container.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/write/spelling.h"
#include "ops/assembly.h"
#include "ops/random.h"
#include "ops/shaping.h"
#include "ops/squeezing.h"

namespace ferry::onnx {
namespace {

// The axes of `longer` without which it is `shorter`, if they all have size 1.
std::optional<Ints> extraUnitAxes(const Shape& longer, const Shape& shorter) {
  Ints axes;
  auto next = shorter.begin();
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (next != shorter.end() && longer[axis] == *next)
      ++next;
    else if (longer[axis] == 1)
      axes.push_back(axis);
    else
      return std::nullopt;
  }
  return next == shorter.end() && !axes.empty() ? std::optional(axes) : std::nullopt;
}

// The new shape as a constant, in which 0 copies a size and -1 takes the rest. The two are never mixed: a copied size
// may be 0, and then there is no telling the rest.
std::optional<Ints> constantShape(const Shape& from, const Shape& to) {
  if (std::ranges::count(to, Dim(0)) > 0) return std::nullopt;
  if (std::ranges::count_if(to, &Dim::isStatic) + 1 >= std::ssize(to)) return sizesOr(to, -1);
  for (size_t axis = 0; axis < to.size(); ++axis)
    if (!to[axis].isStatic() && (axis >= from.size() || from[axis] != to[axis])) return std::nullopt;
  return sizesOr(to, 0);
}

Spelled reshape(Speller& out, const Node& node) {
  Term* x = out.input();
  const Shape& to = node.as<Reshape>()->shape;
  const Shape from = x->type.isRanked() ? x->shape() : Shape();
  if (x->type.isRanked() && !isStatic(to)) {
    if (const auto axes = extraUnitAxes(to, from)) return out.call("Unsqueeze", {x, out.ints(*axes)});
    if (const auto axes = extraUnitAxes(from, to)) return out.call("Squeeze", {x, out.ints(*axes)});
  }
  if (const std::optional<Ints> shape = constantShape(from, to)) return out.call("Reshape", {x, out.ints(*shape)});
  if (out.version() >= 14) return out.call("Reshape", {x, out.sizes(to)}, {{"allowzero", 1}});
  // Here a size of 0 would copy one, so the first size that may be 0 is left to be worked out.
  Shape sizes = to;
  if (const auto zero = std::ranges::find(sizes, Dim(0)); zero != sizes.end()) *zero = -1;
  return out.call("Reshape", {x, out.sizes(sizes)});
}

Spelled squeezeAll(Speller& out, const Node& /*node*/) { return out.call("Squeeze", {out.input()}); }

Spelled transpose(Speller& out, const Node& node) {
  return out.call("Transpose", {out.input()}, {{"perm", node.as<Transpose>()->permutation}});
}

// A size that the operand has already may be given as 1, which mostly leaves a constant.
Spelled broadcast(Speller& out, const Node& node) {
  Shape shape = node.as<Broadcast>()->shape;
  const Shape from = padded(node.input()->shape(), std::ssize(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == from[axis]) shape[axis] = 1;
  return out.call("Expand", {out.input(), out.sizes(shape)});
}

// A position within an axis as a bound of ONNX's Slice, which counts negative ones from the end and clamps.
Dim boundAt(const Dim& position, const Dim& size) {
  if (position.isStatic()) return position;
  if (const Dim distance = position - size; distance.isStatic()) return distance.value() >= 0 ? INT64_MAX : distance;
  const Shape& operands = position.operands();
  for (size_t i = 0; i < 2 && operands.size() == 2; ++i) {
    const Dim& other = operands[1 - i];
    if (position.form() == Dim::Form::Min && operands[i] == size && other.lowerBound() >= 0) return other;
    if (position.form() == Dim::Form::Max && operands[i] == 0 && (other - size).valueOr(0) < 0) return other - size;
  }
  return position;
}

Spelled slice(Speller& out, const Node& node) {
  const Slice& op = *node.as<Slice>();
  Shape starts;
  Shape ends;
  Ints axes;
  Ints steps;
  for (int64_t axis = 0; axis < node.input()->rank(); ++axis) {
    const Dim& size = node.input()->dim(axis);
    const int64_t step = op.steps[axis];
    if (step == 1 && op.shape[axis] == size) continue;
    const Dim end = op.begin[axis] + op.shape[axis] * step;
    starts.push_back(boundAt(op.begin[axis], size));
    ends.push_back(step > 0 ? boundAt(end, size) : end.upperBound() < 0 ? INT64_MIN : end - size);
    axes.push_back(axis);
    steps.push_back(step);
  }
  if (axes.empty()) return out.input();
  return out.call("Slice", {out.input(), out.sizes(starts), out.sizes(ends), out.ints(axes),
                            allEqual(steps, 1) ? nullptr : out.ints(steps)});
}

Spelled join(Speller& out, const Node& node) {
  return out.call("Concat", out.inputs(), {{"axis", node.as<Concat>()->axis}});
}

Spelled split(Speller& out, const Node& node) {
  const Split& op = *node.as<Split>();
  return out.addWhole("Split", {out.input(), out.sizes(op.sizes)}, {{"axis", op.axis}}).outputs;
}

Spelled tile(Speller& out, const Node& node) {
  return out.call("Tile", {out.input(), out.sizes(node.as<Tile>()->repeats)});
}

Spelled pad(Speller& out, const Node& node) {
  constexpr std::array modes{"constant", "reflect", "", "edge", "wrap"};
  const Pad& op = *node.as<Pad>();
  if (op.mode == Pad::Mode::Symmetric) return Refusal{Limit::Attribute, "ONNX has no symmetric padding"};
  if (op.mode == Pad::Mode::Wrap && out.version() < 19) return needsOpset(19);
  Term* fill = op.mode == Pad::Mode::Constant ? out.input(1) : nullptr;
  return out.call("Pad", {out.input(), out.sizes(joined(op.before, op.after)), fill},
                  {{"mode", modes.at(static_cast<size_t>(op.mode))}});
}

Spelled count(Speller& out, const Node& node) {
  Term* limit = out.size(node.as<Iota>()->count);
  return cast(out, out.call("Range", {out.scalar(0, DType::Int64), limit, out.scalar(1, DType::Int64)}),
              node.output()->dtype());
}

Spelled shape(Speller& out, const Node& node) {
  return cast(out, callFor(out, DType::Int64, "Shape", out.inputs()), node.output()->dtype());
}

Spelled random(Speller& out, const Node& node) {
  const Shape& shape = node.as<RandomUniform>()->shape;
  if (isStatic(shape) && !shape.empty()) return out.call("RandomUniform", {}, {{"shape", fixedSizes(shape)}});
  return out.call("RandomUniformLike", {out.call("Expand", {out.scalar(0, DType::Float32), out.sizes(shape)})});
}

Spelled container(Speller& out, const Node& node) {
  const Container& op = *node.as<Container>();
  if (op.kind == Container::Rows) return out.call("SplitToSequence", out.inputs(), {{"keepdims", 0}});
  if (!node.inputs().empty())
    return out.call(op.kind == Container::Items ? "SequenceConstruct" : "Optional", out.inputs());
  if (op.kind == Container::Optional) return Refusal{Limit::Op, "the type of an empty optional is not known"};
  return out.call("SequenceEmpty", {}, {{"dtype", codeOf(op.element.dtype)}});
}

Spelled identity(Speller& out, const Node& /*node*/) { return out.input(); }

}  // namespace

std::vector<Spelling> movementSpellings() {
  return {{&kindOf<Identity>, identity},
          {&kindOf<Reshape>, reshape},
          {&kindOf<SqueezeAll>, squeezeAll},
          {&kindOf<Transpose>, transpose},
          {&kindOf<Broadcast>, broadcast},
          {&kindOf<Slice>, slice},
          {&kindOf<Concat>, join},
          {&kindOf<Split>, split},
          {&kindOf<Tile>, tile},
          {&kindOf<Pad>, pad},
          {&kindOf<Iota>, count},
          {&kindOf<ShapeOf>, shape},
          {&kindOf<RandomUniform>, random},
          {&kindOf<Container>, container}};
}

}  // namespace ferry::onnx
