// Ops that move elements, and those that make them from sizes.
#include <algorithm>
#include <cmath>

#include "formats/ncnn/write/spelling.h"
#include "ops/assembly.h"
#include "ops/shaping.h"
#include "rewrite/analysis/emptiness.h"
#include "rewrite/axes/transposes.h"

namespace ferry::ncnn {
namespace {

Ints actingAxes(const Node& node) { return node.op().alignment(typesOf(node.inputs())).value().acting; }

Spelled sameElements(Speller& out, const Node& node) { return operand(out, node.input()); }

// Interleaving groups of an image's channels needs no other Mat.
Term* shuffledChannels(Speller& out, Term* x, const Transposition& move) {
  const Mat mat = matOf(x);
  if (mat.hasBatch || mat.shape.size() != 3 || move.permutation != Ints{1, 0, 2}) return nullptr;
  if (!move.shape[0].isStatic() || move.shape[0] * move.shape[1] != mat.shape[0]) return nullptr;
  return layer(out, "ShuffleChannel", x, {{"group", move.shape[0].value()}});
}

Spelled transpose(Speller& out, const Node& node) {
  const Transposition given{node.input()->shape(), node.as<Transpose>()->permutation};
  const Transposition compact = compacted(given);
  Term* x = operand(out, node.input());
  if (isIdentity(compact.permutation)) return x;
  if (Term* shuffled = shuffledChannels(out, x, compact)) return shuffled;

  Ints moved = given.permutation;
  std::erase_if(moved, [&](int64_t axis) { return given.permutation[axis] == axis; });
  const std::optional<Axes> axes = Axes::of(x, given.shape, moved);
  if (axes && axes->mat(given.shape) == matOf(x)) {
    Ints order = axes->kept(given.permutation);
    for (int64_t& axis : order) axis = axes->axis(axis);
    return permute(out, x, order);
  }
  if (std::ssize(compact.shape) > mostAxes) return tooManyAxes();
  return permute(out, reshaped(out, x, {compact.shape}), compact.permutation);
}

// Crop has no steps. So the axis is cut into runs of one step each, of which it takes the first elements.
Term* strided(Speller& out, Term* x, const Shape& shape, const Slice& slice, int64_t axis) {
  const auto [outer, inner] = flanksOf(shape, axis);
  const Dim& count = slice.shape[axis];
  const int64_t step = slice.steps[axis];
  Term* rows = reshaped(out, x, {{outer, shape[axis], inner}});
  if (!provablyAtMost(slice.begin[axis] + count * step, shape[axis]))
    rows = layer(out, Mat{{outer, shape[axis] + (step - 1), inner}}, "Padding", {rows}, {{"bottom", step - 1}});
  rows = crop(out, rows, {0, slice.begin[axis], 0}, {outer, count * step, inner});
  return crop(out, reshaped(out, rows, {{outer, count, inner * step}}), {0, 0, 0}, {outer, count, inner});
}

Spelled slice(Speller& out, const Node& node) {
  const Slice& op = *node.as<Slice>();
  Shape shape = node.input()->shape();
  Term* x = operand(out, node.input());
  const std::optional<Axes> axes = Axes::of(x, shape, actingAxes(node));
  if (!axes) return tooManyAxes();
  if (shape.empty()) return x;

  Ints stepped;
  Shape begin = op.begin;
  Shape sizes = op.shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    // Crop takes an end of 0 for the whole axis. At the other end, it fails as any layer without elements does.
    if (const Dim end = begin[axis] + sizes[axis];
        !(end - shape[axis]).isStatic() && mayBeZero(node, sizes[axis]) && mayBeZero(node, end))
      begin[axis] = begin[axis] + less(end, 1) * shape[axis];
    if (op.steps[axis] == 1 || op.shape[axis] == 1) continue;
    if (op.steps[axis] < 0) return cannotRun(Limit::Attribute, "backwards");
    if (!provablyAtMost(op.steps[axis], max(shape[axis], 1024)))
      return cannotRun(Limit::Attribute, "in such long steps");
    stepped.push_back(axis);
    begin[axis] = 0;
    sizes[axis] = shape[axis];
  }
  if (sizes != shape) x = crop(out, reshaped(out, x, axes->mat(shape)), axes->kept(begin), axes->kept(sizes));
  for (const int64_t axis : stepped) {
    x = strided(out, x, sizes, op, axis);
    sizes[axis] = op.shape[axis];
  }
  return x;
}

Spelled concat(Speller& out, const Node& node) {
  const int64_t axis = node.as<Concat>()->axis;
  const std::optional<Axes> axes = Axes::of(operand(out, node.input()), node.input()->shape(), {axis});
  if (!axes) return tooManyAxes();
  if (std::ranges::any_of(node.inputs(), [&](const Value* part) { return mayCutOrRepeatNothing(node, *part, axis); }))
    return cannotRun(Limit::EmptyTensor, "on a tensor that may have no elements");
  Terms parts;
  for (const Value* part : node.inputs()) parts.push_back(operand(out, part, axes->mat(part->shape())));
  if (parts.size() == 1) return parts;
  return layer(out, axes->mat(node.output()->shape()), "Concat", parts, {{"axis", axes->axis(axis)}});
}

Spelled split(Speller& out, const Node& node) {
  const Split& op = *node.as<Split>();
  const Shape& shape = node.input()->shape();
  Term* x = operand(out, node.input());
  const std::optional<Axes> axes = Axes::of(x, shape, {op.axis});
  if (!axes) return tooManyAxes();
  if (op.sizes.size() < 2 || !isStatic(part(op.sizes, 0, std::ssize(op.sizes) - 1))) return missingOp();
  std::vector<Mat> results;
  for (const Value* result : node.outputs()) results.push_back(axes->mat(result->shape()));
  return layer(out, results, "Slice", {reshaped(out, x, axes->mat(shape))},
               {{"slices", sizesOr(op.sizes, unset)}, {"axis", axes->axis(op.axis)}});
}

Spelled tile(Speller& out, const Node& node) {
  const Shape& repeats = node.as<Tile>()->repeats;
  const Shape& shape = node.input()->shape();
  Term* x = operand(out, node.input());
  const std::optional<Axes> axes = Axes::of(x, shape, actingAxes(node));
  if (!axes) return tooManyAxes();
  if (!isStatic(repeats)) return cannotRun(Limit::DynamicShape, "a dynamic number of times");
  if (shape.empty()) return x;
  return layer(out, axes->mat(node.output()->shape()), "Tile", {reshaped(out, x, axes->mat(shape))},
               {{"repeats", axes->kept(fixedSizes(repeats))}});
}

// By multiplying with ones along each axis in turn, which is faster than Tile and takes dynamic sizes.
Spelled broadcast(Speller& out, const Node& node) {
  const Shape& result = node.output()->shape();
  const int64_t rank = std::ssize(result);
  Shape shape = padded(node.input()->shape(), rank);
  Term* x = operand(out, node.input());
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    if (shape[axis] == result[axis]) continue;
    const auto [outer, inner] = flanksOf(shape, axis);
    Term* rows = reshaped(out, x, {{outer, shape[axis], inner}});
    Term* factors = reshaped(out, ones(out, result[axis]), {{1, result[axis], 1}});
    x = layer(out, Mat{{outer, result[axis], inner}}, "BinaryOp", {rows, factors}, {{"op_type", BinaryOp::Mul}});
    shape[axis] = result[axis];
  }
  return x;
}

Spelled pad(Speller& out, const Node& node) {
  const Pad& op = *node.as<Pad>();
  const Shape& shape = node.input()->shape();
  const Ints acting = actingAxes(node);
  Term* x = operand(out, node.input());
  if (acting.empty()) return x;
  const std::optional<Axes> axes = Axes::of(x, shape, acting);
  if (!axes) return tooManyAxes();
  if (acting[0] < std::ssize(shape) - 3)
    return Refusal{.limit = Limit::Rank, .reason = "ncnn pads 3 axes", .maxRank = 3};
  if (op.mode == Pad::Mode::Symmetric || op.mode == Pad::Mode::Wrap) return cannotRun(Limit::Attribute, "in this mode");
  if (!isStatic(joined(op.before, op.after))) return cannotRun(Limit::DynamicShape, "by dynamic amounts");

  const Padding type = op.mode == Pad::Mode::Constant ? Padding::Constant
                       : op.mode == Pad::Mode::Edge   ? Padding::Edge
                                                      : Padding::Reflect;
  Attributes attributes{{"type", type}};
  if (op.mode == Pad::Mode::Constant) {
    const Constant* fill = operand(out, node.input(1))->constant();
    if (!fill || !std::isfinite(fill->reals()[0])) return cannotRun(Limit::NotConstant, "with this value");
    attributes.emplace_back("value", fill->reals()[0]);
  }
  constexpr std::string_view sides[][2] = {{"left", "right"}, {"top", "bottom"}, {"front", "behind"}};
  for (const int64_t axis : acting) {
    const int64_t longest = max(op.before[axis], op.after[axis]).value();
    if (type == Padding::Reflect && provablyAtMost(shape[axis], longest))
      return cannotRun(Limit::Attribute, "beyond one reflection");
    const auto& [before, after] = sides[std::ssize(shape) - 1 - axis];
    attributes.emplace_back(before, op.before[axis].value());
    attributes.emplace_back(after, op.after[axis].value());
  }
  return layer(out, axes->mat(node.output()->shape()), "Padding", {reshaped(out, x, axes->mat(shape))}, attributes);
}

Spelled iota(Speller& out, const Node& node) {
  Term* counts = layer(out, "CumulativeSum", ones(out, node.as<Iota>()->count), {{"axis", 1}});
  return apply(out, BinaryOp::Sub, counts, 1);
}

Spelled shapeOfOperand(Speller& out, const Node& node) {
  Terms sizes;
  for (const Dim& size : node.input()->shape()) sizes.push_back(sizeAsNumber(out, size));
  return sizes.size() == 1 ? sizes[0] : layer(out, Mat{node.output()->shape()}, "Concat", sizes);
}

}  // namespace

Term* crop(Speller& out, Term* x, const Shape& begin, const Shape& sizes) {
  const Shape whole = matOf(x).item();
  Ints axes;
  Shape starts;
  Shape ends;
  Shape fixedStarts;  // which count from the end where that makes them constant
  Shape fixedEnds;
  for (int64_t axis = 0; axis < std::ssize(whole); ++axis) {
    if (sizes[axis] == whole[axis]) continue;
    axes.push_back(axis);
    const Dim start = starts.emplace_back(begin[axis]);
    const Dim end = ends.emplace_back(start + sizes[axis]);
    fixedStarts.push_back(start.isStatic() ? start : start - whole[axis]);
    fixedEnds.push_back(end.isStatic() ? end : end == whole[axis] ? INT32_MAX : end - whole[axis]);
  }
  if (axes.empty()) return x;
  const Mat result = matOf(x).withItem(sizes);
  if (const Shape fixed = joined(fixedStarts, fixedEnds); isStatic(fixed) && !std::ranges::contains(fixed, Dim(unset)))
    return layer(out, result, "Crop", {x},
                 {{"starts", fixedSizes(fixedStarts)}, {"ends", fixedSizes(fixedEnds)}, {"axes", axes}});
  return layer(out, result, "Crop",
               {x, sizeList(out, "starts_expr", starts), sizeList(out, "ends_expr", ends),
                sizeList(out, "axes_expr", shapeOf(axes))});
}

std::vector<Spelling> movementSpellings() {
  return {{&kindOf<Identity>, sameElements},
          {&kindOf<Reshape>, sameElements},
          {&kindOf<Transpose>, transpose},
          {&kindOf<Slice>, slice},
          {&kindOf<Concat>, concat},
          {&kindOf<Split>, split},
          {&kindOf<Tile>, tile},
          {&kindOf<Broadcast>, broadcast},
          {&kindOf<Pad>, pad},
          {&kindOf<Iota>, iota},
          {&kindOf<ShapeOf>, shapeOfOperand}};
}

}  // namespace ferry::ncnn
