// Ops that sum or compare along axes, and the norms.
#include "ops/reduction.h"

#include <algorithm>

#include "formats/ncnn/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/normalization.h"

namespace ferry::ncnn {
namespace {

// Early releases counted these layers' axes in another way, and newer ones want to be told that a file does not.
const Attribute countsAxesAnew{"fixbug0", true};

Reduction operationOf(Reduce::Kind kind) {
  switch (kind) {
    case Reduce::Sum: return Reduction::Sum;
    case Reduce::Mean: return Reduction::Mean;
    case Reduce::Prod: return Reduction::Prod;
    case Reduce::Min:
    case Reduce::All: return Reduction::Min;
    default: return Reduction::Max;
  }
}

Spelled reduce(Speller& out, const Node& node) {
  const Reduce& op = *node.as<Reduce>();
  Shape shape = node.input()->shape();
  Term* x = operand(out, node.input());
  if (op.axes.empty()) return x;
  if (op.kind == Reduce::Mean && !isFloat(node.input()->dtype())) return missingOp();
  const std::optional<Axes> axes = Axes::of(x, shape, op.axes);
  if (!axes) return tooManyAxes();
  const Mat mat = axes->mat(shape);
  x = reshaped(out, x, mat);
  Ints reduced;
  for (const int64_t axis : op.axes) {
    reduced.push_back(axes->axis(axis));
    shape[axis] = 1;
  }
  if (mat.item().size() == 3 && reduced == Ints{1, 2} && (op.kind == Reduce::Mean || op.kind == Reduce::Max))
    return layer(
        out, mat.withItem({mat.item()[0]}), "Pooling", {x},
        {{"pooling_type", op.kind == Reduce::Max ? Pooling::Max : Pooling::Average}, {"global_pooling", true}});
  return layer(out, axes->mat(shape), "Reduction", {x},
               {{"operation", operationOf(op.kind)},
                {"reduce_all", false},
                {"axes", reduced},
                {"keepdims", true},
                countsAxesAnew});
}

// A layer that acts along one axis of a Mat of up to three.
Term* alongAxis(Speller& out, const Node& node, std::string_view type, int64_t axis, Attributes attributes) {
  const Shape& shape = node.input()->shape();
  Term* x = operand(out, node.input());
  const std::optional<Axes> axes = Axes::of(x, shape, {axis});
  const auto [outer, inner] = flanksOf(shape, axis);
  const bool keepsMat = axes && axes->mat(shape) == matOf(x) && matOf(x).item().size() <= 3;
  if (!keepsMat) x = reshaped(out, x, inner == 1 ? Mat{{outer, shape[axis]}} : Mat{{outer, shape[axis], inner}});
  attributes.emplace_back("axis", keepsMat ? axes->axis(axis) : 1);
  return layer(out, type, x, attributes);
}

Spelled softmax(Speller& out, const Node& node) {
  if (node.as<Softmax>()->log) return missingOp();
  return alongAxis(out, node, "Softmax", node.as<Softmax>()->axis, {countsAxesAnew});
}

Spelled cumSum(Speller& out, const Node& node) {
  const CumSum& op = *node.as<CumSum>();
  if (op.exclusive || op.reverse) return cannotRun(Limit::Attribute, "backwards or without each element's own");
  return alongAxis(out, node, "CumulativeSum", op.axis, {});
}

// The arrays of a norm's scale and bias, if both vary along just the axes on which `span` does.
std::optional<Terms> affineArrays(Speller& out, const Node& node, const Shape& span, size_t count) {
  if (node.inputs().size() > count + 1 || !isStatic(span)) return std::nullopt;
  Terms arrays;
  for (const Value* parameter : std::span(node.inputs()).subspan(1)) {
    if (!weightsOf(parameter) || padded(parameter->shape(), std::ssize(span)) != span) return std::nullopt;
    arrays.push_back(bareArray(out, *weightsOf(parameter)));
  }
  if (arrays.size() < count)
    arrays.push_back(bareArray(out, Constant::splat(Tensor::zeros(DType::Float32, {}), fixedSizes(span))));
  return arrays;
}

// Each channel of an image on its own, or each group of channels. `groups` has the sizes of their axes.
Term* channelNorm(Speller& out, const Node& node, Term* x, const Shape& groups) {
  const Normalize& op = *node.as<Normalize>();
  const Shape image = matOf(x).item();
  const Dim count = elementCount(groups);
  if (op.kind != Normalize::Standard || image.size() != 3 || !image[0].isStatic()) return nullptr;
  const int64_t channels = image[0].value();
  if (!count.isStatic() || channels % count.value() != 0) return nullptr;
  const Shape span = joined(groups, Shape(op.axes.size(), 1));
  const bool isAffine = node.inputs().size() > 1;
  const std::optional<Terms> arrays = isAffine ? affineArrays(out, node, span, 2) : Terms();
  if (!arrays || (isAffine && count != channels)) return nullptr;
  return layer(out, matOf(x), "GroupNorm", joined(Terms{x}, *arrays),
               {{"group", count.value()}, {"channels", channels}, {"eps", op.epsilon}, {"affine", isAffine}});
}

Spelled normalize(Speller& out, const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  const Shape& shape = node.input()->shape();
  const int64_t rank = std::ssize(shape);
  if (op.kind == Normalize::L2 || op.axes.empty()) return missingOp();
  if (op.axes != sequence(op.axes[0], rank)) return cannotRun(Limit::Axis, "along other axes than the last");
  const Shape row = part(shape, op.axes[0], rank);
  const Dim width = elementCount(row);
  if (width == 1) return missingOp();  // the layers subtract the mean after scaling, which leaves noise for a zero
  Term* x = operand(out, node.input());
  // A Reshape that merges the batch with other axes moves one element at a time, so the batch stays where it can.
  Shape rows = part(shape, 0, op.axes[0]);
  const bool keepsBatch = matOf(x).hasBatch && !rows.empty() && rows[0] == x->shape()[0];
  if (keepsBatch) rows[0] = 1;
  const bool suitsChannels = x->shape().back() != width && keepsBatch == matOf(x).hasBatch;
  if (Term* y = suitsChannels ? channelNorm(out, node, x, rows) : nullptr) return y;

  const bool isAffine = node.inputs().size() > 1;
  const bool isRms = op.kind == Normalize::Rms;
  const std::optional<Terms> arrays = isAffine ? affineArrays(out, node, padded(row, rank), isRms ? 1 : 2) : Terms();
  if (!arrays) return cannotRun(Limit::ExtraOperand, "with this scale or bias");
  if (matOf(x).item().size() > 3 || x->shape().back() != width || !width.isStatic())
    x = reshaped(out, x, batchOf(keepsBatch ? shape[0] : 1, {elementCount(rows), width}));
  return layer(out, matOf(x), isRms ? "RMSNorm" : "LayerNorm", joined(Terms{x}, *arrays),
               {{"affine_size", width.valueOr(0)}, {"eps", op.epsilon}, {"affine", isAffine}});
}

Spelled localResponseNorm(Speller& out, const Node& node) {
  const LocalResponseNorm& op = *node.as<LocalResponseNorm>();
  const Shape& shape = node.input()->shape();
  if (shape.size() != 4 || op.axis != 1 || op.before != op.after) return missingOp();
  const int64_t size = op.before + 1 + op.after;
  return layer(
      out, "LRN", operand(out, node.input(), batchOf(shape[0], part(shape, 1, 4))),
      {{"local_size", size}, {"alpha", op.alpha * static_cast<double>(size)}, {"beta", op.beta}, {"bias", op.bias}});
}

}  // namespace

std::vector<Spelling> reductionSpellings() {
  return {{&kindOf<Reduce>, reduce},
          {&kindOf<Softmax>, softmax},
          {&kindOf<CumSum>, cumSum},
          {&kindOf<Normalize>, normalize},
          {&kindOf<LocalResponseNorm>, localResponseNorm}};
}

}  // namespace ferry::ncnn
