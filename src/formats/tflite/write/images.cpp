// Spellings of pooling, resampling and detection.

#include <algorithm>
#include <array>

#include "formats/tflite/detection_options.h"
#include "formats/tflite/write/spelling.h"
#include "ops/detection.h"
#include "ops/pooling.h"
#include "ops/resampling.h"

namespace ferry::tflite {
namespace {

using enum Code;
using Coordinates = Resize::Coordinates;

Choice choosePool(const Node& node) {
  const Pool& op = *node.as<Pool>();
  if (Verdict refusal = judgeImage(op.layout, node)) return std::unexpected(*refusal);
  if (op.window.isDilated()) return lacks(Limit::Dilation, "pooling with dilation");
  const std::optional<schema::Padding> padding = paddingOf(op.window, op.kernel, node);
  const bool countsPadding = op.kind == Pool::Average && op.countsPadding && op.window.isPadded();
  if (!padding || (countsPadding && padding == schema::Padding::SAME)) return lacks(Limit::Padding, "such padding");
  return withFusedActivation(op.kind == Pool::Max ? MAX_POOL_2D : AVERAGE_POOL_2D, node);
}

void emitPool(SubgraphWriter& out, Code code, const Node& node) {
  const Pool& op = *node.as<Pool>();
  const Ints& strides = op.window.strides;
  out.add(code, {node.input()},
          schema::CreatePool2DOptions(out.builder, *paddingOf(op.window, op.kernel, node), narrow(strides[1]),
                                      narrow(strides[0]), narrow(op.kernel[1]), narrow(op.kernel[0]),
                                      fusedActivationOf(node)));
}

bool hasKernelModes(const Resize& op) {
  if (!op.scales.empty() || op.antialias || op.method == Resize::Method::Cubic) return false;
  const bool isNearest = op.method == Resize::Method::Nearest;
  const Coordinates centred = isNearest ? Coordinates::TfHalfPixelForNearest : Coordinates::HalfPixel;
  const bool alignsCorners = op.coordinates == Coordinates::AlignCorners;
  if (!alignsCorners && op.coordinates != centred && op.coordinates != Coordinates::Asymmetric) return false;
  return !isNearest ||
         (op.multiplies && op.rounding == (alignsCorners ? Resize::Rounding::HalfUp : Resize::Rounding::Floor));
}

Choice chooseResize(const Node& node) {
  const Resize& op = *node.as<Resize>();
  if (node.input()->rank() != 4) return lacksRank(4, 4, "resize but of images");
  if (!std::ranges::includes(Ints{1, 2}, op.resizedAxes(node.input()->shape())))
    return lacks(Limit::Layout, "resize of these axes");
  if (!hasKernelModes(op)) return lacks(Limit::Attribute, "resize in this mode");
  return op.method == Resize::Method::Nearest ? RESIZE_NEAREST_NEIGHBOR : RESIZE_BILINEAR;
}

void emitResize(SubgraphWriter& out, Code code, const Node& node) {
  const Resize& op = *node.as<Resize>();
  const bool alignsCorners = op.coordinates == Coordinates::AlignCorners;
  const bool isCentred = !alignsCorners && op.coordinates != Coordinates::Asymmetric;
  const OperandList inputs{node.input(), out.ints(part(op.shape, 1, 3))};
  if (code == RESIZE_BILINEAR)
    return out.add(code, inputs,
                   {schema::CreateResizeBilinearOptions(out.builder, alignsCorners, isCentred), isCentred ? 3 : 1});
  out.add(code, inputs,
          {schema::CreateResizeNearestNeighborOptions(out.builder, alignsCorners, isCentred),
           alignsCorners || isCentred ? 3 : 1});
}

Choice chooseDepthToSpace(const Node& node) {
  const DepthToSpace& op = *node.as<DepthToSpace>();
  if (Verdict refusal = judgeImage(op.layout, node)) return std::unexpected(*refusal);
  if (op.channelMajor) return lacks(Limit::Attribute, "DEPTH_TO_SPACE in this order");
  return DEPTH_TO_SPACE;
}

void emitDepthToSpace(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input()}, schema::CreateDepthToSpaceOptions(out.builder, narrow(node.as<DepthToSpace>()->block)));
}

Choice chooseSpaceToDepth(const Node& node) {
  if (Verdict refusal = judgeImage(node.as<SpaceToDepth>()->layout, node)) return std::unexpected(*refusal);
  return SPACE_TO_DEPTH;
}

void emitSpaceToDepth(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input()}, schema::CreateSpaceToDepthOptions(out.builder, narrow(node.as<SpaceToDepth>()->block)));
}

void emitSuppression(SubgraphWriter& out, Code code, const Node& node) {
  const NonMaxSuppression& op = *node.as<NonMaxSuppression>();
  out.add(code, {node.input(0), node.input(1), out.sizes({op.limit}, DType::Int32, Ints()), node.input(2),
                 node.input(3), out.constant(Tensor::ofReals(DType::Float32, {}, {op.sigma}))});
}

Choice chooseDetection(const Node& node) {
  const Element& encodings = node.input(0)->element();
  const auto isUsable = [](const Value* input) {
    return input->element() == DType::Float32 || (input->dtype() == DType::UInt8 && !input->element().isPerAxis());
  };
  if (std::ranges::all_of(node.inputs(), isUsable) && encodings.dtype == node.input(2)->dtype() &&
      !node.output()->isQuantized())
    return CUSTOM;
  return lacks(Limit::Op, "detection post-processing for these types");
}

void emitDetection(SubgraphWriter& out, Code code, const Node& node) {
  Options options;
  options.customCode = detectionOpName;
  options.customOptions = writeDetectionOptions(*node.as<DetectionPostProcess>());
  out.add(code, operandsOf(node.inputs()), options);
}

constexpr auto spellings = std::to_array<Spelling>({
    {&kindOf<Pool>, choosePool, emitPool},
    {&kindOf<Resize>, chooseResize, emitResize},
    {&kindOf<DepthToSpace>, chooseDepthToSpace, emitDepthToSpace},
    {&kindOf<SpaceToDepth>, chooseSpaceToDepth, emitSpaceToDepth},
    {&kindOf<NonMaxSuppression>, always<NON_MAX_SUPPRESSION_V5>, emitSuppression},
    {&kindOf<DetectionPostProcess>, chooseDetection, emitDetection},
});

}  // namespace

std::span<const Spelling> imageSpellings() { return spellings; }

}  // namespace ferry::tflite
