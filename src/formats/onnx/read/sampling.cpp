// Resizing, sampling at computed positions, and choosing boxes.
#include "ops/sampling.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "formats/onnx/read/reading.h"
#include "ops/detection.h"
#include "ops/formulas/interpolation.h"
#include "ops/formulas/layers.h"

namespace ferry::onnx {
namespace {

// Rounded down from a float32 product, as in ONNX Runtime.
Dim scaledSize(Builder& b, const Dim& size, double scale) {
  if (!(scale > 0 && scale < INT32_MAX)) invalid("it has the scale ", scale);
  constexpr int64_t denominator = 256;
  if (const double numerator = scale * denominator; numerator == std::floor(numerator))
    return floorDiv(size * static_cast<int64_t>(numerator), denominator);
  return max(b.readSizes((sizeScalar(b, size, DType::Float32) * scale).cast(DType::Int32))[0], 0);
}

void setSizes(const Reading& n, Resize& op, const Ints& axes) {
  enum class Policy : uint8_t { Stretch, NotLarger, NotSmaller };
  const auto policy = n.choice<Policy>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Shape sizes = n.extents(3);
  if (sizes.size() != axes.size()) invalid("it has ", sizes.size(), " sizes for ", axes.size(), " axes");
  if (policy == Policy::Stretch || axes.empty()) {
    for (size_t i = 0; i < axes.size(); ++i) op.shape[axes[i]] = sizes[i];
    return;
  }
  n.keep(Keep::Always);
  std::vector<float> ratios;
  for (size_t i = 0; i < axes.size(); ++i)
    ratios.push_back(static_cast<float>(sizes[i].value()) /
                     static_cast<float>(std::max<int64_t>(op.shape[axes[i]].value(), 1)));
  const float scale = policy == Policy::NotLarger ? std::ranges::min(ratios) : std::ranges::max(ratios);
  op.scales.assign(op.shape.size(), 1);
  for (const int64_t axis : axes) {
    op.scales[axis] = scale;
    op.shape[axis] = std::llround(scale * static_cast<float>(op.shape[axis].value()));
  }
}

void setRegion(const Reading& n, Resize& op, const Ints& axes) {
  const std::vector<double> region = n.reals(1);
  if (region.size() != 2 * axes.size()) invalid("its region has ", region.size(), " ends for ", axes.size(), " axes");
  op.cropBegin.assign(op.shape.size(), 0);
  op.cropLength.assign(op.shape.size(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    op.cropBegin[axes[i]] = region[i];
    op.cropLength[axes[i]] = region[axes.size() + i] - region[i];
  }
  op.outsideValue = n.real("extrapolation_value", 0);
}

Resize::Method methodOf(const Reading& n, Resize::Method fallback) {
  if (!n.has("mode")) return fallback;
  const int index = n.choice<int>("mode", {"nearest", "linear", "cubic", "nearest", "bilinear", "bicubic"});
  return static_cast<Resize::Method>(index % 3);
}

Expr scaled(const Expr& x, Resize op, const Ints& axes, const Expr& scales) {
  if (!scales->constant()) return resizedByComputedScales(x, op, axes, scales);
  const std::vector<double> known = scales->constant()->reals();
  if (known.size() != axes.size()) invalid("it has ", known.size(), " scales for ", axes.size(), " axes");
  op.shape = x->shape();
  op.scales.assign(op.shape.size(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    op.scales[axes[i]] = known[i];
    op.shape[axes[i]] = scaledSize(x.builder(), op.shape[axes[i]], known[i]);
  }
  return op.resizedAxes(x->shape()).empty() ? x : x.apply(op);
}

// Upsample, and Resize in opset 10. Nearest rounds down where it grows, and up where it shrinks.
Expr upsample(const Reading& n) {
  std::vector<double> listed = n.reals("scales");
  if (n.has("height_scale")) listed = {1, 1, n.real("height_scale"), n.real("width_scale")};
  const Expr scales(n.b, listed.empty() ? n.optional(1)
                                        : n.b.constant(Tensor::ofReals(DType::Float32, {std::ssize(listed)}, listed)));
  const Ints axes = sequence(0, n[0]->rank());
  Resize op{.method = methodOf(n, Resize::Method::Nearest),
            .coordinates = Resize::Coordinates::Asymmetric,
            .rounding = Resize::Rounding::Floor};
  if (op.method != Resize::Method::Nearest || n.opset < 10) return scaled(n[0], op, axes, scales);
  const Expr grown = scaled(n[0], op, axes, scales.clip({.min = 1}));
  op.rounding = Resize::Rounding::Ceil;
  return scaled(grown, op, axes, scales.clip({.max = 1}));
}

Expr resize(const Reading& n) {
  if (n.opset < 11) return upsample(n);
  Resize op{.shape = n[0]->shape(), .method = methodOf(n, Resize::Method::Nearest)};
  op.coordinates = n.choice<Resize::Coordinates>(
      "coordinate_transformation_mode", {"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel",
                                         "half_pixel_symmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  if (op.method == Resize::Method::Nearest)
    op.rounding =
        n.choice<Resize::Rounding>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  else
    op.antialias = n.flag("antialias");
  if (op.method == Resize::Method::Cubic) op.cubicCoefficient = n.real("cubic_coeff_a", -0.75);
  op.excludesOutside = n.flag("exclude_outside") && (op.method == Resize::Method::Cubic || op.antialias);
  Ints axes = n.ints("axes", sequence(0, n[0]->rank()));
  for (int64_t& axis : axes) axis = resolveAxis(axis, n[0]->rank());
  if (op.coordinates == Resize::Coordinates::CropAndResize) setRegion(n, op, axes);
  if (!n.hasData(3)) return scaled(n[0], op, axes, n[2]);
  setSizes(n, op, axes);
  return n[0].apply(op);
}

Expr gridSample(const Reading& n) {
  const auto outside = n.choice<GridSample::Outside>("padding_mode", {"zeros", "border", "reflection"});
  return n[0].apply(GridSample{methodOf(n, Resize::Method::Linear), outside, n.flag("align_corners")}, {n[1]});
}

Expr roiAlign(const Reading& n) {
  const bool isShifted = !n.choice<bool>("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
  const RoiAlign op{.height = n.integer("output_height", 1),
                    .width = n.integer("output_width", 1),
                    .samples = n.integer("sampling_ratio", 0),
                    .scale = n.real("spatial_scale", 1),
                    .halfPixel = n.opset >= 16 && isShifted,
                    .takesMax = n.choice<bool>("mode", {"avg", "max"})};
  return n[0].apply(op, {n[1], n[2]});
}

Expr nonMaxSuppression(const Reading& n) {
  const Dim limit = n.hasData(2) ? max(n.size(2), 0) : 0;
  const auto threshold = [&](size_t index, double fallback) {
    return n.hasData(index) ? n[index].reshape({}) : n[0].like(fallback);
  };
  return n[0].apply(BatchedNms{limit, n.flag("center_point_box")}, {n[1], threshold(3, 0), threshold(4, -FLT_MAX)});
}

}  // namespace

Respellings samplingRespellings() {
  static const Respelling rows[] = {
      {"AffineGrid", [](const Reading& n) { return affineGrid(n[0], n.extents(1), n.flag("align_corners")); }},
      {"GridSample", gridSample},
      {"NonMaxSuppression", nonMaxSuppression},
      {"Resize", resize},
      {"RoiAlign", roiAlign, Keep::Never},
      {"Upsample", upsample},
      {"com.microsoft.GridSample", gridSample},
  };
  return rows;
}

}  // namespace ferry::onnx
