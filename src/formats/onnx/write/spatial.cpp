// Ops on images, whose channels ONNX has first.
#include <algorithm>
#include <array>
#include <cmath>

#include "formats/onnx/write/spelling.h"
#include "ops/convolution.h"
#include "ops/detection.h"
#include "ops/pooling.h"
#include "ops/sampling.h"

namespace ferry::onnx {
namespace {

Attributes attributesOf(const Window& window, const Ints& kernel) {
  Attributes attributes{{"kernel_shape", kernel}, {"strides", window.strides}};
  if (window.isDilated()) attributes.push_back({"dilations", window.dilations});
  Ints pads = window.padBefore;
  pads.insert(pads.end(), window.padAfter.begin(), window.padAfter.end());
  attributes.push_back(window.same ? Attribute{"auto_pad", "SAME_UPPER"} : Attribute{"pads", pads});
  return attributes;
}

// With explicit padding wherever it is the same for every input. Nothing if it is not, and ONNX Runtime's own
// SAME_UPPER is of no use: that ignores dilation, and goes negative when the stride exceeds the kernel.
std::optional<Window> settled(const Window& window, const Value* x, const Ints& kernel) {
  if (!window.same) return window;
  Window fixed = window;
  fixed.same = false;
  bool isPlain = !window.isDilated();
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const auto [before, after] = window.padding(axis, x->dim(static_cast<int64_t>(axis) + 2), kernel[axis]);
    fixed.same |= !before.isStatic() || !after.isStatic();
    fixed.padBefore[axis] = before.valueOr(0);
    fixed.padAfter[axis] = after.valueOr(0);
    isPlain &= window.strides[axis] <= kernel[axis];
  }
  if (!fixed.same) return fixed;
  return isPlain ? std::optional(window) : std::nullopt;
}

Refusal badPadding() { return {Limit::Padding, "ONNX Runtime cannot pad it in this way"}; }

Term* filtersOf(Speller& out, const Node& node) {
  return transposed(out, node.input(1),
                    layoutChange(Layout::ChannelsLast, Layout::ChannelsFirst, node.input(1)->rank()));
}

Spelled conv(Speller& out, const Node& node) {
  const Conv& op = *node.as<Conv>();
  const Ints kernel = kernelOf(node.input(1)->type());
  const std::optional<Window> window = settled(op.window, node.input(), kernel);
  if (!window) return badPadding();
  Attributes attributes = attributesOf(*window, kernel);
  attributes.push_back({"group", op.groups});
  return out.call("Conv", {out.input(), filtersOf(out, node), out.input(2)}, attributes);
}

// From [out, kernel..., in / groups] to [in, out / groups, kernel...].
Term* transposedWeights(Speller& out, const Value* weights, int64_t groups) {
  const int64_t rank = weights->rank();
  if (groups == 1) return transposed(out, weights, movingAxis(rank, rank - 1, 0));
  const Ints shape = fixedSizes(weights->shape());
  Ints split = shape;
  split[0] /= groups;
  Ints result = permuted(split, movingAxis(rank, rank - 1, 0));
  result[0] *= groups;
  split.insert(split.begin(), groups);
  const Ints order = movingAxis(rank + 1, rank, 1);
  if (weights->constant()) return out.constant(weights->constant()->reshaped(split).transposed(order).reshaped(result));
  return out.call("Reshape",
                  {out.call("Transpose", {out.call("Reshape", {out.of(weights), out.ints(split)})}, {{"perm", order}}),
                   out.ints(result)});
}

Spelled convTranspose(Speller& out, const Node& node) {
  const ConvTranspose& op = *node.as<ConvTranspose>();
  Window window = op.window;
  Ints extra;
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    extra.push_back(std::max<int64_t>(-window.padAfter[axis], 0));
    window.padAfter[axis] += extra.back();
    if (window.padBefore[axis] < 0 || extra.back() >= window.strides[axis])
      return Refusal{Limit::Attribute, "ONNX cannot add this many zeros around its result"};
  }
  Attributes attributes = attributesOf(window, kernelOf(node.input(1)->type()));
  attributes.insert(attributes.end(), {{"group", op.groups}, {"output_padding", extra}});
  return out.call("ConvTranspose", {out.input(), transposedWeights(out, node.input(1), op.groups), out.input(2)},
                  attributes);
}

Spelled deformConv(Speller& out, const Node& node) {
  const DeformConv& op = *node.as<DeformConv>();
  if (op.window.same || node.input()->rank() != 4) return noSuchOp(node);
  Attributes attributes = attributesOf(op.window, kernelOf(node.input(1)->type()));
  attributes.insert(attributes.end(), {{"group", op.groups}, {"offset_group", op.offsetGroups}});
  return out.call("DeformConv", {out.input(), filtersOf(out, node), out.input(2), out.input(3), out.input(4)},
                  attributes);
}

// Before opset 22, ONNX's shape inference counts a last window that starts in the padding.
bool inferenceCountsExtraWindow(const Pool& op, const Node& node, size_t axis) {
  const auto index = static_cast<int64_t>(axis) + 2;
  const Dim room = node.input()->dim(index) + op.window.padBefore[axis] + op.window.padAfter[axis] -
                   op.window.reach(axis, op.kernel[axis]);
  return room.isStatic() && ceilDiv(room, op.window.strides[axis]) + 1 != node.output()->dim(index);
}

Spelled pool(Speller& out, const Node& node) {
  const Pool& op = *node.as<Pool>();
  const std::optional<Window> window = settled(op.window, node.input(), op.kernel);
  if (op.kind == Pool::Average && op.window.isDilated() && out.version() < 19) return needsOpset(19, Limit::Dilation);
  if (!window || (op.roundsUp && op.countsPadding && out.version() < 19)) return badPadding();
  for (size_t axis = 0; axis < op.kernel.size(); ++axis) {
    if (std::max(window->padBefore[axis], window->padAfter[axis]) >= op.kernel[axis]) return badPadding();
    if (op.roundsUp && out.version() < 22 && inferenceCountsExtraWindow(op, node, axis)) return badPadding();
  }
  Attributes attributes = attributesOf(*window, op.kernel);
  if (op.roundsUp) attributes.push_back({"ceil_mode", 1});
  if (op.countsPadding && op.kind == Pool::Average) attributes.push_back({"count_include_pad", 1});
  return out.call(op.label(), {out.input()}, attributes);
}

constexpr std::array methods{"nearest", "linear", "cubic"};

// ONNX Runtime interpolates along the last two axes of rank 4, and the last three of rank 5.
Verdict checkResizedAxes(const Resize& op, const Value* x) {
  if (op.method == Resize::Method::Nearest) return std::nullopt;
  if (!isFloat(x->dtype())) return Refusal{Limit::ElementType, "ONNX Runtime interpolates integers in its own way"};
  const int64_t rank = x->rank();
  const Ints axes = op.resizedAxes(x->shape());
  const bool isLinear = op.method == Resize::Method::Linear;
  if (rank != 4 && !(isLinear && (rank == 3 || rank == 5)))
    return Refusal{.limit = Limit::Rank, .reason = "ONNX Runtime resizes only images", .minRank = 4, .maxRank = 4};
  if (rank == 3 || axes.empty() || axes[0] >= 2) return std::nullopt;
  return Refusal{.limit = Limit::Layout, .reason = "ONNX Runtime resizes only images", .layout = Layout::ChannelsFirst};
}

// Scales from which ONNX Runtime gets the result's sizes; none if there are no such.
std::vector<double> scalesOf(const Resize& op, const Shape& from) {
  constexpr int64_t largestFactor = 32;
  constexpr int64_t denominator = 256;
  std::vector<double> scales = op.scales;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (op.scales.empty()) {
      const Ints factors = sequence(1, largestFactor + 1);
      const auto factor = std::ranges::find_if(factors, [&](int64_t k) { return from[axis] * k == op.shape[axis]; });
      if (factor == factors.end()) return {};
      scales.push_back(static_cast<double>(*factor));
      continue;
    }
    const double numerator = scales[axis] * denominator;
    const Dim size =
        from[axis].isStatic()
            ? static_cast<int64_t>(static_cast<float>(scales[axis]) * static_cast<float>(from[axis].value()))
            : floorDiv(from[axis] * static_cast<int64_t>(numerator), denominator);
    if (size != op.shape[axis] || (!size.isStatic() && numerator != std::floor(numerator))) return {};
  }
  return scales;
}

Term* floatList(Speller& out, const std::vector<double>& values) {
  return values.empty() ? nullptr : out.constant(Tensor::ofReals(DType::Float32, {std::ssize(values)}, values));
}

Spelled resize(Speller& out, const Node& node) {
  constexpr std::array mappings{"half_pixel",           "asymmetric", "align_corners",     "pytorch_half_pixel",
                                "half_pixel_symmetric", "",           "tf_crop_and_resize"};
  constexpr std::array roundings{"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
  const Resize& op = *node.as<Resize>();
  if (const Verdict refusal = checkResizedAxes(op, node.input())) return *refusal;
  if (op.antialias && out.version() < 18) return needsOpset(18);
  if (op.coordinates == Resize::Coordinates::HalfPixelSymmetric && out.version() < 19) return needsOpset(19);
  const std::vector<double> scales = scalesOf(op, node.input()->shape());
  if (op.multiplies || op.coordinates == Resize::Coordinates::TfHalfPixelForNearest ||
      (scales.empty() && !op.scales.empty()))
    return Refusal{Limit::Attribute, "ONNX Runtime places the result's elements differently"};

  Attributes attributes{{"mode", methods.at(static_cast<size_t>(op.method))},
                        {"coordinate_transformation_mode", mappings.at(static_cast<size_t>(op.coordinates))}};
  if (op.method == Resize::Method::Nearest)
    attributes.push_back({"nearest_mode", roundings.at(static_cast<size_t>(op.rounding))});
  if (op.method == Resize::Method::Cubic) attributes.push_back({"cubic_coeff_a", op.cubicCoefficient});
  if (op.excludesOutside && (op.method == Resize::Method::Cubic || op.antialias))
    attributes.push_back({"exclude_outside", 1});
  if (op.antialias) attributes.push_back({"antialias", 1});
  std::vector<double> region = op.cropBegin;
  for (size_t axis = 0; axis < op.cropBegin.size(); ++axis) region.push_back(op.cropBegin[axis] + op.cropLength[axis]);
  if (!region.empty()) attributes.push_back({"extrapolation_value", op.outsideValue});
  return out.call(
      "Resize",
      {out.input(), floatList(out, region), floatList(out, scales), scales.empty() ? out.sizes(op.shape) : nullptr},
      attributes);
}

Spelled depthToSpace(Speller& out, const Node& node) {
  const DepthToSpace& op = *node.as<DepthToSpace>();
  return out.call("DepthToSpace", {out.input()}, {{"blocksize", op.block}, {"mode", op.channelMajor ? "CRD" : "DCR"}});
}

Spelled spaceToDepth(Speller& out, const Node& node) {
  return out.call("SpaceToDepth", {out.input()}, {{"blocksize", node.as<SpaceToDepth>()->block}});
}

Spelled gridSample(Speller& out, const Node& node) {
  constexpr std::array outsides{"zeros", "border", "reflection"};
  const GridSample& op = *node.as<GridSample>();
  const bool isVolume = node.input()->rank() == 5 && out.version() >= 20 && op.method != Resize::Method::Cubic;
  if (node.input()->rank() != 4 && !isVolume) return noSuchOp(node);
  const std::string prefix = out.version() < 20 && op.method != Resize::Method::Nearest ? "bi" : "";
  return out.call("GridSample", {out.input(0), out.input(1)},
                  {{"mode", prefix + methods.at(static_cast<size_t>(op.method))},
                   {"padding_mode", outsides.at(static_cast<size_t>(op.outside))},
                   {"align_corners", op.alignsCorners}});
}

Spelled roiAlign(Speller& out, const Node& node) {
  const RoiAlign& op = *node.as<RoiAlign>();
  if (op.halfPixel && out.version() < 16) return needsOpset(16);
  Attributes attributes{{"output_height", op.height},
                        {"output_width", op.width},
                        {"sampling_ratio", op.samples},
                        {"spatial_scale", op.scale},
                        {"mode", op.takesMax ? "max" : "avg"}};
  if (out.version() >= 16)
    attributes.push_back({"coordinate_transformation_mode", op.halfPixel ? "half_pixel" : "output_half_pixel"});
  return out.call("RoiAlign", {out.input(0), out.input(1), cast(out, out.input(2), DType::Int64)}, attributes);
}

Spelled batchedNms(Speller& out, const Node& node) {
  const BatchedNms& op = *node.as<BatchedNms>();
  return out.call("NonMaxSuppression", {out.input(0), out.input(1), out.sizes({op.limit}), out.input(2), out.input(3)},
                  {{"center_point_box", op.centred}});
}

Spelled singleNms(Speller& /*out*/, const Node& /*node*/) {
  return Refusal{Limit::Rank, "ONNX suppresses only within batches and classes"};
}

}  // namespace

std::vector<Spelling> spatialSpellings() {
  return {{&kindOf<Conv>, conv},
          {&kindOf<ConvTranspose>, convTranspose},
          {&kindOf<DeformConv>, deformConv},
          {&kindOf<Pool>, pool},
          {&kindOf<Resize>, resize},
          {&kindOf<DepthToSpace>, depthToSpace},
          {&kindOf<SpaceToDepth>, spaceToDepth},
          {&kindOf<GridSample>, gridSample},
          {&kindOf<RoiAlign>, roiAlign},
          {&kindOf<BatchedNms>, batchedNms},
          {&kindOf<NonMaxSuppression>, singleNms}};
}

}  // namespace ferry::onnx
