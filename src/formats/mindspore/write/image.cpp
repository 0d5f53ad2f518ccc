// Ops on images, which the runtime holds as [batch, height, width, channels].
#include <algorithm>

#include "formats/mindspore/write/spelling.h"
#include "ops/convolution.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/resampling.h"

namespace ferry::mindspore {
namespace {

constexpr fb::Format nhwc = fb::Format::NHWC;

Verdict checkImage(const Node& node) {
  if (layoutOf(node.op()) == Layout::ChannelsFirst) return cannotRun(Limit::Layout, "with the channels first");
  if (node.input()->rank() == 4) return std::nullopt;
  return Refusal{.limit = Limit::Rank, .reason = "MindSpore Lite runs it only on 4 axes", .minRank = 4, .maxRank = 4};
}

Attributes attributesOf(const Window& window, const Ints& kernel) {
  return {{"format", nhwc},
          {"kernel", kernel},
          {"strides", window.strides},
          {"pad_mode", window.same ? fb::PadMode::Same : fb::PadMode::Explicit},
          {"pads", Ints{window.padBefore[0], window.padAfter[0], window.padBefore[1], window.padAfter[1]}}};
}

// Weights of a dynamic shape are refused here.
Attributes attributesOf(const Window& window, int64_t groups, const Type& weights) {
  return joined(attributesOf(window, kernelOf(weights)), Attributes{{"dilations", window.dilations},
                                                                    {"groups", groups},
                                                                    {"in_channels", weights.dim(-1).value() * groups},
                                                                    {"out_channels", weights.dim(0).value()}});
}

Spelled conv(Speller& out, const Node& node) {
  const Conv& op = *node.as<Conv>();
  if (Verdict refusal = checkImage(node)) return *refusal;
  return layer(out, node, "Conv2DFusion", attributesOf(op.window, op.groups, node.input(1)->type()));
}

Spelled convTranspose(Speller& out, const Node& node) {
  const ConvTranspose& op = *node.as<ConvTranspose>();
  if (Verdict refusal = checkImage(node)) return *refusal;
  const Value* filters = node.input(1);
  if (op.groups > 1 && (filters->dim(0) != op.groups || filters->dim(-1) != 1))
    return cannotRun(Limit::Groups, "in groups");
  Window window = op.window;
  Ints added;
  for (const size_t axis : {0, 1}) {
    added.push_back(std::max<int64_t>(-window.padAfter[axis], 0));
    window.padAfter[axis] += added.back();
    if (window.padBefore[axis] < 0 || added.back() >= window.strides[axis])
      return cannotRun(Limit::Padding, "with this output size");
  }
  Attributes attributes = attributesOf(window, op.groups, filters->type());
  attributes.emplace_back("output_padding", added);
  return layer(out, node, "Conv2dTransposeFusion", attributes, op.groups > 1 ? Ints() : Ints{3, 1, 2, 0});
}

// When it rounds up, the runtime also keeps a window that starts past the input.
bool roundsUpPlainly(const Node& node, size_t axis) {
  const Pool& op = *node.as<Pool>();
  const Dim room =
      node.input()->shape()[axis + 1] + op.window.padBefore[axis] + op.window.padAfter[axis] - op.kernel[axis];
  return room.upperBound() >= 0 && node.output()->shape()[axis + 1] == ceilDiv(room, op.window.strides[axis]) + 1;
}

Spelled pool(Speller& out, const Node& node) {
  const Pool& op = *node.as<Pool>();
  if (Verdict refusal = checkImage(node)) return *refusal;
  if (op.window.isDilated()) return cannotRun(Limit::Dilation, "with dilation");
  if (op.kind == Pool::Average && op.countsPadding && op.window.isPadded())
    return cannotRun(Limit::Padding, "counting the padding");
  const bool roundsUp = op.roundsUp && !op.window.same;
  if (roundsUp && !(roundsUpPlainly(node, 0) && roundsUpPlainly(node, 1)))
    return cannotRun(Limit::Padding, "with this last window");
  Attributes attributes = attributesOf(op.window, op.kernel);
  attributes.emplace_back("round_mode", roundsUp ? fb::RoundMode::Ceil : fb::RoundMode::Floor);
  return withFusedActivation(out, node, op.kind == Pool::Max ? "MaxPoolFusion" : "AvgPoolFusion", out.inputs(),
                             attributes);
}

std::optional<fb::Coordinates> coordinatesOf(const Resize& op) {
  if (op.antialias || op.multiplies || !op.scales.empty() || op.method == Resize::Method::Cubic) return {};
  const bool isLinear = op.method == Resize::Method::Linear;
  switch (op.coordinates) {
    case Resize::Coordinates::Asymmetric:
      return isLinear || op.rounding == Resize::Rounding::Floor ? std::optional(fb::Coordinates::Asymmetric)
                                                                : std::nullopt;
    case Resize::Coordinates::HalfPixel: return isLinear ? std::optional(fb::Coordinates::HalfPixel) : std::nullopt;
    case Resize::Coordinates::AlignCorners:
      return isLinear ? std::optional(fb::Coordinates::AlignCorners) : std::nullopt;
    default: return {};
  }
}

Spelled resize(Speller& out, const Node& node) {
  const Resize& op = *node.as<Resize>();
  if (Verdict refusal = checkImage(node)) return *refusal;
  const Ints axes = op.resizedAxes(node.input()->shape());
  if (contains(axes, 0) || contains(axes, 3)) return cannotRun(Limit::Layout, "along other axes than height and width");
  if (!coordinatesOf(op)) return cannotRun(Limit::Attribute, "in this mode");
  const auto method = op.method == Resize::Method::Linear ? fb::Interpolation::Linear : fb::Interpolation::Nearest;
  return out.call("Resize", {out.input(), out.sizes(part(op.shape, 1, 3))},
                  {{"format", nhwc}, {"method", method}, {"coordinates", *coordinatesOf(op)}});
}

Spelled depthToSpace(Speller& out, const Node& node) {
  const DepthToSpace& op = *node.as<DepthToSpace>();
  if (Verdict refusal = checkImage(node)) return *refusal;
  return out.call("DepthToSpace", out.inputs(),
                  {{"block", op.block}, {"format", nhwc}, {"mode", op.channelMajor ? "CRD" : "DCR"}});
}

Spelled spaceToDepth(Speller& out, const Node& node) {
  if (Verdict refusal = checkImage(node)) return *refusal;
  return out.call("SpaceToDepth", out.inputs(), {{"block", node.as<SpaceToDepth>()->block}, {"format", nhwc}});
}

Spelled responseNorm(Speller& out, const Node& node) {
  const LocalResponseNorm& op = *node.as<LocalResponseNorm>();
  if (op.before != op.after || node.input()->rank() != 4) return missingOp();
  if (op.axis != 3) return cannotRun(Limit::Axis, "along another axis than the last");
  return out.call("LRN", out.inputs(),
                  {{"radius", op.before}, {"bias", op.bias}, {"alpha", op.alpha}, {"beta", op.beta}});
}

}  // namespace

std::vector<Spelling> imageSpellings() {
  return {{&kindOf<Conv>, conv},
          {&kindOf<ConvTranspose>, convTranspose},
          {&kindOf<Pool>, pool},
          {&kindOf<Resize>, resize},
          {&kindOf<DepthToSpace>, depthToSpace},
          {&kindOf<SpaceToDepth>, spaceToDepth},
          {&kindOf<LocalResponseNorm>, responseNorm}};
}

}  // namespace ferry::mindspore
