// Spellings of pooling, resampling and detection.
#include <algorithm>

#include "formats/tflite/detection_options.h"
#include "formats/tflite/write/spelling.h"
#include "ops/detection.h"
#include "ops/pooling.h"
#include "ops/resampling.h"

namespace ferry::tflite {
namespace {

using Coordinates = Resize::Coordinates;

Spelled pool(Speller& out, const Node& node) {
  const Pool& op = *node.as<Pool>();
  if (Verdict refusal = checkImage(op.layout, node)) return *refusal;
  if (op.window.isDilated()) return lacks(Limit::Dilation, "pooling with dilation");
  const std::optional<schema::Padding> padding = paddingOf(op.window, op.kernel, node);
  const bool countsPadding = op.kind == Pool::Average && op.countsPadding && op.window.isPadded();
  if (!padding || (countsPadding && padding == schema::Padding::SAME)) return lacks(Limit::Padding, "such padding");
  return withFusedActivation(out, node, op.kind == Pool::Max ? "MAX_POOL_2D" : "AVERAGE_POOL_2D", out.inputs(),
                             {{"padding", *padding},
                              {"stride_h", op.window.strides[0]},
                              {"stride_w", op.window.strides[1]},
                              {"filter_height", op.kernel[0]},
                              {"filter_width", op.kernel[1]}});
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

Spelled resize(Speller& out, const Node& node) {
  const Resize& op = *node.as<Resize>();
  if (node.input()->rank() != 4) return lacksRank(4, 4, "resize but of images");
  if (!std::ranges::includes(Ints{1, 2}, op.resizedAxes(node.input()->shape())))
    return lacks(Limit::Layout, "resize of these axes");
  if (!hasKernelModes(op)) return lacks(Limit::Attribute, "resize in this mode");
  const bool alignsCorners = op.coordinates == Coordinates::AlignCorners;
  const bool isCentred = !alignsCorners && op.coordinates != Coordinates::Asymmetric;
  return out.call(op.method == Resize::Method::Nearest ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR",
                  {out.input(), out.sizes(part(op.shape, 1, 3))},
                  {{"align_corners", alignsCorners}, {"half_pixel_centers", isCentred}});
}

Spelled depthToSpace(Speller& out, const Node& node) {
  const DepthToSpace& op = *node.as<DepthToSpace>();
  if (Verdict refusal = checkImage(op.layout, node)) return *refusal;
  if (op.channelMajor) return lacks(Limit::Attribute, "DEPTH_TO_SPACE in this order");
  return out.call("DEPTH_TO_SPACE", out.inputs(), {{"block_size", op.block}});
}

Spelled spaceToDepth(Speller& out, const Node& node) {
  const SpaceToDepth& op = *node.as<SpaceToDepth>();
  if (Verdict refusal = checkImage(op.layout, node)) return *refusal;
  return out.call("SPACE_TO_DEPTH", out.inputs(), {{"block_size", op.block}});
}

Spelled suppression(Speller& out, const Node& node) {
  const NonMaxSuppression& op = *node.as<NonMaxSuppression>();
  const Terms inputs{out.input(0), out.input(1), out.size(op.limit),
                     out.input(2), out.input(3), out.scalar(op.sigma, DType::Float32)};
  return out.addWhole("NON_MAX_SUPPRESSION_V5", inputs).outputs;
}

Spelled detection(Speller& out, const Node& /*node*/) { return out.addWhole(detectionOpName, out.inputs()).outputs; }

}  // namespace

std::vector<Spelling> imageSpellings() {
  return {{&kindOf<Pool>, pool},
          {&kindOf<Resize>, resize},
          {&kindOf<DepthToSpace>, depthToSpace},
          {&kindOf<SpaceToDepth>, spaceToDepth},
          {&kindOf<NonMaxSuppression>, suppression},
          {&kindOf<DetectionPostProcess>, detection}};
}

}  // namespace ferry::tflite
