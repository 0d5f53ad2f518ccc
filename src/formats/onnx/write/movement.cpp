// Ops that move elements, and those that make a tensor from sizes.
#include <algorithm>
#include <array>

#include "formats/onnx/container.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/write/term.h"
#include "ops/assembly.h"
#include "ops/random.h"
#include "ops/shaping.h"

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

Spelling reshape(const Node& node, int64_t opset) {
  Value* x = node.input();
  const Shape& to = node.as<Reshape>()->shape;
  const Shape from = x->type().isRanked() ? x->shape() : Shape();
  if (x->type().isRanked() && !isStatic(to)) {
    if (const auto axes = extraUnitAxes(to, from)) return call("Unsqueeze", {x, ints(*axes)});
    if (const auto axes = extraUnitAxes(from, to)) return call("Squeeze", {x, ints(*axes)});
  }
  if (const std::optional<Ints> shape = constantShape(from, to)) return call("Reshape", {x, ints(*shape)});
  if (opset >= 14) return call("Reshape", {x, SizeList{to}}, {{"allowzero", 1}});
  // Here a size of 0 would copy one, so the first size that may be 0 is left to be worked out.
  Shape sizes = to;
  if (const auto zero = std::ranges::find(sizes, Dim(0)); zero != sizes.end()) *zero = -1;
  return call("Reshape", {x, SizeList{sizes}});
}

Spelling transpose(const Node& node, int64_t /*opset*/) {
  return call("Transpose", {node.input()}, {{"perm", node.as<Transpose>()->permutation}});
}

// A size that the operand has already may be given as 1, which mostly leaves a constant.
Spelling broadcast(const Node& node, int64_t /*opset*/) {
  Shape shape = node.as<Broadcast>()->shape;
  const Shape from = padded(node.input()->shape(), std::ssize(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == from[axis]) shape[axis] = 1;
  return call("Expand", {node.input(), SizeList{shape}});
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

Spelling slice(const Node& node, int64_t /*opset*/) {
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
  if (axes.empty()) return Term(node.input());
  return call("Slice",
              {node.input(), SizeList{starts}, SizeList{ends}, ints(axes), allEqual(steps, 1) ? Term() : ints(steps)});
}

Terms operandsOf(const Node& node) { return {node.inputs().begin(), node.inputs().end()}; }

Spelling join(const Node& node, int64_t /*opset*/) {
  return call("Concat", operandsOf(node), {{"axis", node.as<Concat>()->axis}});
}

Spelling split(const Node& node, int64_t /*opset*/) {
  const Split& op = *node.as<Split>();
  const Term parts = call("Split", {node.input(), SizeList{op.sizes}}, {{"axis", op.axis}});
  Terms results;
  for (size_t i = 0; i < op.sizes.size(); ++i) results.push_back(parts.result(i, parts.dtype));
  return results;
}

Spelling tile(const Node& node, int64_t /*opset*/) {
  return call("Tile", {node.input(), SizeList{node.as<Tile>()->repeats}});
}

Spelling pad(const Node& node, int64_t opset) {
  constexpr std::array modes{"constant", "reflect", "", "edge", "wrap"};
  const Pad& op = *node.as<Pad>();
  if (op.mode == Pad::Mode::Symmetric) return Refusal{Limit::Attribute, "ONNX has no symmetric padding"};
  if (op.mode == Pad::Mode::Wrap && opset < 19) return needsOpset(19);
  for (int64_t axis = 0; axis < node.input()->rank() && op.mode == Pad::Mode::Reflect; ++axis)
    if (const Dim most = max(op.before[axis], op.after[axis]);
        most != 0 && provablyAtMost(node.input()->dim(axis), most))
      return Refusal{Limit::Attribute, "ONNX Runtime reflects an axis only once"};
  const Term fill = op.mode == Pad::Mode::Constant ? node.input(1) : nullptr;
  return call("Pad", {node.input(), SizeList{joined(op.before, op.after)}, fill},
              {{"mode", modes.at(static_cast<size_t>(op.mode))}});
}

Spelling count(const Node& node, int64_t /*opset*/) {
  const Term limit = SizeList{{node.as<Iota>()->count}, true};
  return cast(call("Range", {scalar(0, DType::Int64), limit, scalar(1, DType::Int64)}), node.output()->dtype());
}

Spelling shape(const Node& node, int64_t /*opset*/) {
  return cast(call("Shape", {node.input()}).of(DType::Int64), node.output()->dtype());
}

Spelling random(const Node& node, int64_t /*opset*/) {
  const Shape& shape = node.as<RandomUniform>()->shape;
  if (isStatic(shape) && !shape.empty()) return call("RandomUniform", {}, {{"shape", fixedSizes(shape)}});
  return call("RandomUniformLike", {call("Expand", {scalar(0, DType::Float32), SizeList{shape}})});
}

Spelling container(const Node& node, int64_t /*opset*/) {
  const Container& op = *node.as<Container>();
  if (op.kind == Container::Rows) return call("SplitToSequence", operandsOf(node), {{"keepdims", 0}});
  if (!node.inputs().empty())
    return call(op.kind == Container::Items ? "SequenceConstruct" : "Optional", operandsOf(node));
  if (op.kind == Container::Optional) return Refusal{Limit::Op, "the type of an empty optional is not known"};
  return call("SequenceEmpty", {}, {{"dtype", codeOf(op.element.dtype)}});
}

Spelling identity(const Node& node, int64_t /*opset*/) { return Term(node.input()); }

constexpr std::array<Speller, 13> spellers{{{&kindOf<Identity>, identity},
                                            {&kindOf<Reshape>, reshape},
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
                                            {&kindOf<Container>, container}}};

}  // namespace

Spellers movementSpellers() { return spellers; }

}  // namespace ferry::onnx
