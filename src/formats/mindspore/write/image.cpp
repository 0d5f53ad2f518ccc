// Ops on images, which the runtime holds as [batch, height, width, channels].
#include <algorithm>

#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/convolution.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/resampling.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

constexpr fb::Format nhwc = fb::Format::NHWC;

Verdict checkImage(const Node& node) {
  if (layoutOf(node.op()) == Layout::ChannelsFirst) return refusal(Limit::Layout, "with the channels first");
  return checkRank(node, 4, 4);
}

Ints padsOf(const Window& window) {
  return {window.padBefore[0], window.padAfter[0], window.padBefore[1], window.padAfter[1]};
}

fb::PadMode padModeOf(const Window& window) { return window.same ? fb::PadMode::Same : fb::PadMode::Explicit; }

// The kernels read stray memory for a window that covers nothing but padding.
Verdict checkPadding(const Window& window, const Ints& kernel, const Value* x) {
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t widest = std::max(window.padBefore[axis], window.padAfter[axis]);
    const int64_t dilation = window.dilations[axis];
    const bool mayStraddle = dilation > 1 && kernel[axis] > 1 && !provablyAtMost(dilation, x->shape()[axis + 1]);
    if (widest >= window.reach(axis, kernel[axis]) || (mayStraddle && (window.same || widest > 0)))
      return refusal(Limit::Padding, "with this padding");
  }
  return {};
}

bool isDepthwise(const Node& node, int64_t groups) {
  return node.input(1)->dim(0) == groups && node.input(1)->dim(-1) == 1;
}

Verdict checkConvolution(const Node& node) {
  if (Verdict verdict = checkImage(node)) return verdict;
  if (!node.input(1)->type().isStatic()) return refusal(Limit::DynamicShape, "with weights of a dynamic shape");
  return checkWeightsAndBias(node);
}

Verdict judgeConv(const Node& node) {
  const Conv& op = *node.as<Conv>();
  if (Verdict verdict = checkConvolution(node)) return verdict;
  const Value* weights = node.input(1);
  if (op.groups > 1 && !isDepthwise(node, op.groups) && (!weights->constant() || weights->isQuantized()))
    return refusal(weightsOf(weights) && !weights->constant() ? Limit::NotConstant : Limit::Groups,
                   "in groups with these weights");
  if (op.groups > 1 && !isDepthwise(node, op.groups) &&
      op.window.same)  // each group keeps the padding that it starts with
    return refusal(node.input()->type().isStatic() ? Limit::Attribute : Limit::Padding, "in groups with this padding");
  return checkPadding(op.window, kernelOf(weights->type()), node.input());
}

TensorIndices emitConv(Emitter& e, const Node& node) {
  const Conv& op = *node.as<Conv>();
  const Type& weights = node.input(1)->type();
  const auto attributes =
      fb::CreateConvolution(e.out(), nhwc, e.list(kernelOf(weights)), e.list(op.window.strides),
                            e.list(op.window.dilations), padModeOf(op.window), e.list(padsOf(op.window)), op.groups,
                            weights.dim(-1).value() * op.groups, weights.dim(0).value(), functionOf(op.activation));
  return {e.add({Kind::Conv2DFusion, attributes}, weightedInputs(e, node))};
}

Verdict judgeConvTranspose(const Node& node) {
  const ConvTranspose& op = *node.as<ConvTranspose>();
  if (Verdict verdict = checkConvolution(node)) return verdict;
  if (op.groups > 1 && !isDepthwise(node, op.groups)) return refusal(Limit::Groups, "in groups");
  if (isDepthwise(node, op.groups) && op.window.isDilated()) return refusal(Limit::Dilation, "depthwise with dilation");
  for (const size_t axis : {0, 1})
    if (op.window.padBefore[axis] < 0 || op.window.padAfter[axis] <= -op.window.strides[axis])
      return refusal(Limit::Padding, "with this output size");
  return {};
}

TensorIndices emitConvTranspose(Emitter& e, const Node& node) {
  const ConvTranspose& op = *node.as<ConvTranspose>();
  const Type& weights = node.input(1)->type();
  Window window = op.window;
  Ints added;
  for (int64_t& after : window.padAfter) after += added.emplace_back(std::max<int64_t>(-after, 0));
  const auto attributes = fb::CreateDeconvolution(
      e.out(), nhwc, e.list(kernelOf(weights)), e.list(window.strides), e.list(window.dilations), fb::PadMode::Explicit,
      e.list(padsOf(window)), op.groups, weights.dim(-1).value() * op.groups, weights.dim(0).value(),
      functionOf(op.activation), e.list(added));
  return {e.add({Kind::Conv2dTransposeFusion, attributes},
                weightedInputs(e, node, op.groups > 1 ? Ints() : Ints{3, 1, 2, 0}))};
}

// When it rounds up, the runtime also keeps a window that starts past the input.
bool roundsUpPlainly(const Node& node, size_t axis) {
  const Pool& op = *node.as<Pool>();
  const Dim room =
      node.input()->shape()[axis + 1] + op.window.padBefore[axis] + op.window.padAfter[axis] - op.kernel[axis];
  return room.upperBound() >= 0 && node.output()->shape()[axis + 1] == ceilDiv(room, op.window.strides[axis]) + 1;
}

Verdict judgePool(const Node& node) {
  const Pool& op = *node.as<Pool>();
  if (Verdict verdict = checkImage(node)) return verdict;
  if (op.window.isDilated()) return refusal(Limit::Dilation, "with dilation");
  if (op.kind == Pool::Average && op.countsPadding && op.window.isPadded())
    return refusal(Limit::Padding, "counting the padding");
  if (op.roundsUp && !op.window.same && !(roundsUpPlainly(node, 0) && roundsUpPlainly(node, 1)))
    return refusal(Limit::Padding, "with this last window");
  if (node.input()->isQuantized() && !op.activation.isNone()) return refusal(Limit::Activation, "with an activation");
  if (Verdict verdict = checkActivation(op.activation)) return verdict;
  return checkPadding(op.window, op.kernel, node.input());
}

TensorIndices emitPool(Emitter& e, const Node& node) {
  const Pool& op = *node.as<Pool>();
  const auto attributes = fb::CreatePooling(
      e.out(), e.list(op.kernel), e.list(op.window.strides), e.list(padsOf(op.window)), padModeOf(op.window),
      op.roundsUp && !op.window.same ? fb::RoundMode::Ceil : fb::RoundMode::Floor, nhwc,
      /*global=*/false, functionOf(op.activation));
  return {
      e.add({op.kind == Pool::Max ? Kind::MaxPoolFusion : Kind::AvgPoolFusion, attributes}, {e.tensor(node.input())})};
}

std::optional<fb::Coordinates> coordinatesOf(const Resize& op) {
  if (op.antialias || op.multiplies || !op.scales.empty() || op.method == Resize::Method::Cubic) return {};
  const bool isLinear = op.method == Resize::Method::Linear;
  switch (op.coordinates) {
    case Resize::Coordinates::Asymmetric:
      return isLinear || op.rounding == Resize::Rounding::Floor ? std::optional(fb::Coordinates::Asymmetric)
                                                                : std::nullopt;
    case Resize::Coordinates::HalfPixel: return isLinear ? std::optional(fb::Coordinates::HalfPixel) : std::nullopt;
    case Resize::Coordinates::AlignCorners:  // which divides by zero for a single row or column
      return isLinear && op.shape[1] != 1 && op.shape[2] != 1 ? std::optional(fb::Coordinates::AlignCorners)
                                                              : std::nullopt;
    default: return {};
  }
}

Verdict judgeResize(const Node& node) {
  const Resize& op = *node.as<Resize>();
  if (Verdict verdict = checkRank(node, 4, 4)) return verdict;
  const Ints axes = op.resizedAxes(node.input()->shape());
  if (contains(axes, 0) || contains(axes, 3)) return refusal(Limit::Layout, "along other axes than height and width");
  if (!coordinatesOf(op)) return refusal(Limit::Attribute, "in this mode");
  return checkElements(node, op.method == Resize::Method::Nearest ? floats | quantizedAlike : floats);
}

TensorIndices emitResize(Emitter& e, const Node& node) {
  const Resize& op = *node.as<Resize>();
  const TensorIndices inputs{e.tensor(node.input()), e.sizeTensor(part(op.shape, 1, 3))};
  const auto method = op.method == Resize::Method::Linear ? fb::Interpolation::Linear : fb::Interpolation::Nearest;
  return {e.add({Kind::Resize, fb::CreateResize(e.out(), nhwc, method, 0, 0, *coordinatesOf(op))}, inputs)};
}

Verdict judgeDepthToSpace(const Node& node) {
  if (node.as<DepthToSpace>()->channelMajor && node.input()->isQuantized())
    return refusal(Limit::Attribute, "in this order");
  return checkImage(node);
}

TensorIndices emitDepthToSpace(Emitter& e, const Node& node) {
  const DepthToSpace& op = *node.as<DepthToSpace>();
  const auto attributes = fb::CreateDepthDirect(e.out(), op.block, nhwc, op.channelMajor ? "CRD" : "DCR");
  return {e.add({Kind::DepthToSpace, attributes}, {e.tensor(node.input())})};
}

TensorIndices emitSpaceToDepth(Emitter& e, const Node& node) {
  const auto attributes = fb::CreateDepth(e.out(), node.as<SpaceToDepth>()->block, nhwc);
  return {e.add({Kind::SpaceToDepth, attributes}, {e.tensor(node.input())})};
}

Verdict judgeLocalResponseNorm(const Node& node) {
  const LocalResponseNorm& op = *node.as<LocalResponseNorm>();
  if (op.before != op.after || node.input()->rank() != 4) return missingOp();
  return op.axis == 3 ? Verdict() : refusal(Limit::Axis, "along another axis than the last");
}

TensorIndices emitLocalResponseNorm(Emitter& e, const Node& node) {
  const LocalResponseNorm& op = *node.as<LocalResponseNorm>();
  const auto attributes = fb::CreateLocalResponseNorm(e.out(), op.before, static_cast<float>(op.bias),
                                                      static_cast<float>(op.alpha), static_cast<float>(op.beta));
  return {e.add({Kind::LRN, attributes}, {e.tensor(node.input())})};
}

}  // namespace

std::vector<Spelling> imageSpellings() {
  return {{&kindOf<Conv>, floats | quantized, 4, judgeConv, emitConv},
          {&kindOf<ConvTranspose>, floats, 4, judgeConvTranspose, emitConvTranspose},
          {&kindOf<Pool>, floats | quantizedAlike, 4, judgePool, emitPool},
          {&kindOf<Resize>, unchecked, 4, judgeResize, emitResize},
          {&kindOf<DepthToSpace>, floats | quantizedAlike, 4, judgeDepthToSpace, emitDepthToSpace},
          {&kindOf<SpaceToDepth>, floats, 4, checkImage, emitSpaceToDepth},
          {&kindOf<LocalResponseNorm>, floats, 4, judgeLocalResponseNorm, emitLocalResponseNorm}};
}

}  // namespace ferry::mindspore
