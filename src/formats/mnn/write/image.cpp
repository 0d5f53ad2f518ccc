// Ops on images, which the runtime holds as [batch, channels, height, width].
#include <algorithm>

#include "formats/mnn/windows.h"
#include "formats/mnn/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/resampling.h"
#include "ops/sampling.h"

namespace ferry::mnn {
namespace {

Refusal wrongLayout() {
  return {.limit = Limit::Layout, .reason = "MNN has its channels first", .layout = Layout::ChannelsFirst};
}

Refusal computedWeights() { return cannotRun(Limit::NotConstant, "with weights that are computed"); }

Verdict checkImage(const Node& node) {
  if (node.input()->rank() != 4)
    return Refusal{.limit = Limit::Rank, .reason = "MNN runs it only on 4 axes", .minRank = 4, .maxRank = 4};
  if (layoutOf(node.op()) == Layout::ChannelsLast) return wrongLayout();
  return std::nullopt;
}

Attributes attributesOf(const Window& window, const Ints& kernel) {
  Attributes attributes{{"kernel_y", kernel[0]},
                        {"kernel_x", kernel[1]},
                        {"stride_y", window.strides[0]},
                        {"stride_x", window.strides[1]}};
  if (window.same)
    attributes.emplace_back("pad_mode", fb::PadMode::Same);
  else if (window.padBefore == window.padAfter)
    attributes.insert(attributes.end(), {{"pad_y", window.padBefore[0]}, {"pad_x", window.padBefore[1]}});
  else
    attributes.emplace_back("pads", joined(window.padBefore, window.padAfter));
  return attributes;
}

Attributes attributesOf(const Window& window, int64_t groups, const Type& weights) {
  const Ints sizes = fixedSizes(weights.shape());
  return joined(attributesOf(window, kernelOf(weights)), Attributes{{"dilation_y", window.dilations[0]},
                                                                    {"dilation_x", window.dilations[1]},
                                                                    {"groups", groups},
                                                                    {"in_channels", sizes[3] * groups},
                                                                    {"out_channels", sizes[0]}});
}

bool isDepthwise(int64_t groups, const Type& weights) {
  return groups > 1 && weights.shape()[0] == groups && weights.shape()[3] == 1;
}

// The kernel arranges such weights anew in each run.
Spelled withComputedWeights(Speller& out, const Node& node) {
  const Conv& op = *node.as<Conv>();
  const Type& weights = node.input(1)->type();
  if (!op.activation.isNone()) return cannotRun(Limit::Activation, "with this activation");
  Terms inputs = out.inputs();
  const Ints order{0, 3, 1, 2};
  inputs[1] = out.call(weights.withShape(permuted(weights.shape(), order)), "Transpose", {inputs[1], out.ints(order)});
  return out.call("Convolution", inputs, attributesOf(op.window, op.groups, weights));
}

Spelled conv(Speller& out, const Node& node) {
  const Conv& op = *node.as<Conv>();
  const Value* filters = node.input(1);
  const bool mayBeComputed =
      op.groups == 1 && filters->element() == DType::Float32 && elementCount(filters->shape()).isStatic();
  if (!weightsOf(filters) && !mayBeComputed) return computedWeights();
  if (Verdict refusal = checkImage(node)) return *refusal;
  if (maySkipStart(op.window, kernelOf(filters->type()), part(node.input()->shape(), 2, 4)))
    return cannotRun(Limit::Attribute, "with strides that leave such gaps");
  if (!weightsOf(filters)) return withComputedWeights(out, node);
  const Constant& weights = *weightsOf(filters);
  // On a single channel, the depthwise kernel is twice as fast.
  const bool filtersOneChannel = weights.shape()[0] == 1 && weights.shape()[3] == 1 && !node.input()->isQuantized();
  const bool depthwise = isDepthwise(op.groups, weights.type()) || filtersOneChannel;
  // The runtime makes a kernel for each group, and copies its channels in and out.
  if (op.groups > 1 && !depthwise && (weights.shape()[3] == 1 || weights.element().isQuantized()))
    return cannotRun(Limit::Groups, "in these groups");
  return convolution(out, node, depthwise ? "ConvolutionDepthwise" : "Convolution", out.input(),
                     weights.transposed({0, 3, 1, 2}), node.output()->type(),
                     attributesOf(op.window, op.groups, weights.type()));
}

Spelled convTranspose(Speller& out, const Node& node) {
  const ConvTranspose& op = *node.as<ConvTranspose>();
  if (Verdict refusal = checkImage(node)) return *refusal;
  if (!weightsOf(node.input(1))) return computedWeights();
  const Constant& stored = *weightsOf(node.input(1));
  const Constant weights = stored.element().isQuantized() ? stored.converted(DType::Float32) : stored;
  const bool depthwise = isDepthwise(op.groups, weights.type());
  if (op.groups > 1 && !depthwise) return cannotRun(Limit::Groups, "in groups");
  Window window = op.window;
  Ints added;
  for (const size_t axis : {0, 1}) {
    added.push_back(std::max<int64_t>(-window.padAfter[axis], 0));
    window.padAfter[axis] += added.back();
    if (window.padBefore[axis] < 0) return cannotRun(Limit::Padding, "with this output size");
  }
  Attributes attributes = attributesOf(window, op.groups, weights.type());
  if (!allEqual(added, 0)) attributes.emplace_back("output_padding", added);
  return convolution(out, node, depthwise ? "DeconvolutionDepthwise" : "Deconvolution", out.input(),
                     weights.transposed({3, 0, 1, 2}), node.output()->type(), attributes);
}

Spelled pool(Speller& out, const Node& node) {
  const Pool& op = *node.as<Pool>();
  const Window& window = op.window;
  if (Verdict refusal = checkImage(node)) return *refusal;
  if (window.isDilated()) return cannotRun(Limit::Dilation, "with dilation");
  if (!op.activation.isNone()) return cannotRun(Limit::Activation, "with an activation");
  const bool countsPadding = op.kind == Pool::Average && op.countsPadding;
  if (countsPadding && (window.same || window.padBefore != window.padAfter))
    return cannotRun(Limit::Padding, "counting uneven padding");
  const bool roundsUp = op.roundsUp && !window.same;
  if (mayPoolPastEnd(op, part(node.input()->shape(), 2, 4))) return cannotRun(Limit::Padding, "with this last window");
  return out.call(
      "Pooling", out.inputs(),
      joined(attributesOf(window, op.kernel),
             Attributes{{"mode", op.kind == Pool::Max ? fb::PoolMode::Max : fb::PoolMode::Average},
                        {"rounds_up", roundsUp},
                        {"counting", countsPadding ? fb::Counting::WithPadding : fb::Counting::WithoutPadding}}));
}

bool enlargesByWholeFactors(const Resize& op, const Shape& sizes) {
  constexpr int64_t largestFactor = 64;
  return std::ranges::all_of(Ints{2, 3}, [&](int64_t axis) {
    return std::ranges::any_of(sequence(1, largestFactor + 1),
                               [&](int64_t factor) { return sizes[axis] * factor == op.shape[axis]; });
  });
}

std::optional<fb::Coordinates> coordinatesOf(const Resize& op, const Shape& sizes) {
  using enum Resize::Coordinates;
  if (op.antialias || !op.scales.empty() || misplacesCubicSamples(op, sizes)) return std::nullopt;
  if (op.method == Resize::Method::Nearest) {
    if (op.coordinates != Asymmetric || op.rounding != Resize::Rounding::Floor) return std::nullopt;
    if (op.multiplies) return fb::Coordinates::Asymmetric;
    // From the middle of each element, no rounding of the scale can reach a neighbour.
    return enlargesByWholeFactors(op, sizes) ? std::optional(fb::Coordinates::TensorFlowHalfPixel) : std::nullopt;
  }
  if (op.method == Resize::Method::Cubic && (op.cubicCoefficient != -0.75 || op.excludesOutside)) return std::nullopt;
  switch (op.coordinates) {
    case Asymmetric: return fb::Coordinates::Asymmetric;
    case HalfPixel: return fb::Coordinates::HalfPixel;
    case AlignCorners: return fb::Coordinates::AlignCorners;
    default: return std::nullopt;
  }
}

Spelled resize(Speller& out, const Node& node) {
  const Resize& op = *node.as<Resize>();
  if (Verdict refusal = checkImage(node)) return *refusal;
  const Ints axes = op.resizedAxes(node.input()->shape());
  if (contains(axes, 0) || contains(axes, 1)) return wrongLayout();
  const std::optional<fb::Coordinates> coordinates = coordinatesOf(op, node.input()->shape());
  if (!coordinates) return cannotRun(Limit::Attribute, "in this mode");
  // fb::Interpolation lists the methods in our order, from 1 on.
  return out.call("Interp", {out.input(), out.sizes(part(op.shape, 2, 4))},
                  {{"method", static_cast<int>(op.method) + 1}, {"coordinates", *coordinates}});
}

Spelled gridSample(Speller& out, const Node& node) {
  const GridSample& op = *node.as<GridSample>();
  if (node.input()->rank() != 4 || op.method != Resize::Method::Linear || op.outside == GridSample::Outside::Reflection)
    return missingOp();
  // fb::Outside lists the modes in our order.
  return out.call("GridSample", out.inputs(), {{"outside", op.outside}, {"aligns_corners", op.alignsCorners}});
}

}  // namespace

std::vector<Spelling> imageSpellings() {
  return {{&kindOf<Conv>, conv},
          {&kindOf<ConvTranspose>, convTranspose},
          {&kindOf<Pool>, pool},
          {&kindOf<Resize>, resize},
          {&kindOf<GridSample>, gridSample}};
}

}  // namespace ferry::mnn
