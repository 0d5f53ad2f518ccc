// Resizing, sampling at computed positions, and torchvision's own ops.
#include "ops/sampling.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "formats/pytorch/ops/table.h"
#include "ops/detection.h"
#include "ops/formulas/interpolation.h"
#include "ops/formulas/layers.h"
#include "ops/indexing.h"

namespace ferry::pytorch {
namespace {

// A scale factor places the samples itself, in place of the ratio of the sizes.
Resize resizeOf(const Reading& n, Resize op) {
  op.shape = part(n[0]->shape(), 0, 2);
  if (n.find("output_size")) {
    op.shape = joined(std::move(op.shape), n.sizes("output_size"));
    if (std::ssize(op.shape) != n[0]->rank()) invalid("its output_size does not suit ", n[0]->type());
    for (const char* name : {"scales", "scales_d", "scales_h", "scales_w"})
      if (n.find(name)) op.scales.push_back(n.real(name));
    if (!op.scales.empty()) op.scales.insert(op.scales.begin(), 2, 1);
    if (!op.scales.empty() && op.scales.size() != op.shape.size()) unsupported("it has scales for only some axes");
    return op;
  }
  op.scales = {1, 1};
  for (Value* factor : n.list("scale_factors")) {
    if (!factor || !factor->constant())
      unsupported("its scale factor is only known at run time; give it a size instead");
    op.scales.push_back(factor->constant()->reals().at(0));
    if (!(op.scales.back() > 0 && op.scales.back() < INT32_MAX)) invalid("it has the scale ", op.scales.back());
    op.shape.push_back(scaledSize(n.b, n[0]->dim(std::ssize(op.shape)), op.scales.back()));
  }
  return op;
}

// Whether a size above 1 may be so small that the fraction by which the scale exceeds `whole` adds no element.
bool mayLoseFraction(const Dim& size, double scale, int whole) {
  const auto smallest = static_cast<double>(std::max<int64_t>(size.lowerBound(), 2));
  return size != 1 && scale > whole && (scale - whole) * smallest < 1;
}

// The variant says whether it samples at the pixels' centres. Positions are float32 products, whose last place decides
// between two elements.
Expr upsampleNearest(const Reading& n) {
  const bool isCentred = n.variant<bool>();
  Resize op = resizeOf(
      n, {.coordinates = isCentred ? Resize::Coordinates::TfHalfPixelForNearest : Resize::Coordinates::Asymmetric,
          .rounding = Resize::Rounding::Floor});
  const auto isWhole = [](double scale) { return scale == std::floor(scale); };
  op.multiplies = op.scales.empty();
  if (std::ranges::all_of(op.scales, isWhole)) return n[0].apply(op);
  Expr y = n[0];
  for (int64_t axis = std::ssize(op.shape) - 1; axis >= 2; --axis) {
    // Some kernels ignore the scale where the size stays or doubles, and others do not.
    const auto mayBeTimes = [&](int whole) { return mayLoseFraction(y->dim(axis), op.scales[axis], whole); };
    const bool isDisputed = !isCentred && y->rank() > 3 && (mayBeTimes(1) || mayBeTimes(2));
    if (isDisputed)
      unsupported("PyTorch's kernels disagree on the scale ", op.scales[axis], " here; give it a size instead");
    const Expr at = (iota(n.b, op.shape[axis]).cast(DType::Float32) + (isCentred ? 0.5 : 0)) * (1 / op.scales[axis]);
    y = y.apply(Gather{axis}, {withinAxis(at.unary(Unary::Floor), y->dim(axis)).cast(DType::Int32)});
  }
  return y;
}

Expr interpolate(const Reading& n, Resize op) {
  op = resizeOf(n, op);
  if (n.flag("align_corners")) {
    if (op.antialias) unsupported("we cannot convert antialiasing with align_corners");
    op.coordinates = Resize::Coordinates::AlignCorners;
    op.scales.clear();
  }
  if (!isFloat(n[0]->dtype())) unsupported("it interpolates integers, which PyTorch rounds in a way of its own");
  op.infer(typesOf({n[0]}));
  // An axis that keeps its size is copied, except by the plain cubic kernel, where ONNX Runtime would copy it too.
  for (size_t axis = 0; axis < op.scales.size(); ++axis) {
    const Dim size = n[0]->shape()[axis];
    if (!size.isStatic() && mayLoseFraction(size, op.scales[axis], 1))
      unsupported("PyTorch ignores the scale ", op.scales[axis], " where a size stays; give it a size instead, or add ",
                  option("inputShapes"));
    if (op.scales[axis] == 1 || op.shape[axis] != size) continue;
    if (op.method == Resize::Method::Cubic && !op.antialias) return resizedByGathers(n[0], op);
    op.scales[axis] = 1;
  }
  return n[0].apply(op);
}

// The variant says whether it is antialiased, which is as in Pillow.
Expr upsampleLinear(const Reading& n) {
  const bool isSmoothed = n.variant<bool>();
  return interpolate(n, {.method = Resize::Method::Linear, .excludesOutside = isSmoothed, .antialias = isSmoothed});
}

Expr upsampleCubic(const Reading& n) {
  const bool isSmoothed = n.variant<bool>();
  return interpolate(n, {.method = Resize::Method::Cubic,
                         .cubicCoefficient = isSmoothed ? -0.5 : -0.75,
                         .excludesOutside = isSmoothed,
                         .antialias = isSmoothed});
}

Expr gridSample(const Reading& n) {
  constexpr Resize::Method methods[] = {Resize::Method::Linear, Resize::Method::Nearest, Resize::Method::Cubic};
  const int64_t method = n.integer("interpolation_mode");
  const int64_t outside = n.integer("padding_mode");
  if (!contains({0, 1, 2}, method) || !contains({0, 1, 2}, outside)) unsupported("we do not know its modes");
  return n[0].apply(GridSample{methods[method], static_cast<GridSample::Outside>(outside), n.flag("align_corners")},
                    {n[1]});
}

// The axes before the last three are one batch.
Expr asImages(const Expr& x) {
  const int64_t first = x->rank() - 3;
  return x.reshape(joined({elementCount(part(x->shape(), 0, first))}, part(x->shape(), first, x->rank())));
}

Expr withBatchAxesOf(const Expr& x, const Expr& images, const Shape& image) {
  return images.reshape(joined(part(x->shape(), 0, x->rank() - 3), image));
}

Expr pixelShuffle(const Reading& n) {
  const Expr y = asImages(n[0]).apply(DepthToSpace{.block = n.integer("upscale_factor"), .channelMajor = true});
  return withBatchAxesOf(n[0], y, part(y->shape(), 1, 4));
}

Expr pixelUnshuffle(const Reading& n) {
  const Expr x = asImages(n[0]);
  const Dim block = n.integer("downscale_factor");
  const Dim rows = floorDiv(x->dim(2), block);
  const Dim columns = floorDiv(x->dim(3), block);
  const Expr blocks = x.reshape({x->dim(0) * x->dim(1), rows, block, columns, block}).transpose({0, 2, 4, 1, 3});
  return withBatchAxesOf(n[0], blocks, {x->dim(1) * block * block, rows, columns});
}

Expr channelShuffle(const Reading& n) {
  const Dim groups = n.integer("groups");
  const Shape grouped =
      joined({n[0]->dim(0), groups, floorDiv(n[0]->dim(1), groups)}, part(n[0]->shape(), 2, n[0]->rank()));
  return n[0].reshape(grouped).transpose(movingAxis(std::ssize(grouped), 1, 2)).reshape(n[0]->shape());
}

Expr nonMaxSuppression(const Reading& n) {
  const Values operands{n[1].reshape({1, 1, -1}), n[0].like(n.real("iou_threshold")), n[0].like(-FLT_MAX)};
  return n[0].unsqueeze({0}).apply(BatchedNms{n[0]->dim(0)}, operands).narrow(1, 2, 1).squeeze({1});
}

// A region is the index of its image, then its corners.
Expr roiAlign(const Reading& n) {
  const RoiAlign op{.height = n.integer("pooled_height"),
                    .width = n.integer("pooled_width"),
                    .samples = std::max<int64_t>(n.integer("sampling_ratio"), 0),
                    .scale = n.real("spatial_scale"),
                    .halfPixel = n.flag("aligned")};
  return n[0].apply(op, {n[1].narrow(1, 1, 4), n[1].narrow(1, 0, 1).squeeze({1}).cast(DType::Int64)});
}

Expr deformConv(const Reading& n) {
  const auto pair = [&](const char* name) { return Ints{n.integer(text(name, "_h")), n.integer(text(name, "_w"))}; };
  const DeformConv op{
      {pair("stride"), pair("dilation"), pair("pad"), pair("pad")}, n.integer("groups"), n.integer("offset_groups")};
  Values operands{convWeights(n["weight"]), n["offset"], n["bias"], n["mask"]};
  if (!n.flag("use_mask")) operands.pop_back();
  return n[0].apply(op, operands);
}

}  // namespace

Rows samplingRows() {
  static const Row rows[] = {
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", upsampleNearest, 0},
      {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", upsampleNearest, 1},
      {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", upsampleLinear, 0},
      {"_upsample_bilinear2d_aa", upsampleLinear, 1},
      {"upsample_bicubic2d", upsampleCubic, 0},
      {"_upsample_bicubic2d_aa", upsampleCubic, 1},
      {"grid_sampler grid_sampler_2d grid_sampler_3d", gridSample},
      {"affine_grid_generator",
       [](const Reading& n) { return affineGrid(n[0], n.sizes("size"), n.flag("align_corners")); }},
      {"pixel_shuffle", pixelShuffle},
      {"pixel_unshuffle", pixelUnshuffle},
      {"channel_shuffle", channelShuffle},
      {"torchvision.nms", nonMaxSuppression},
      {"torchvision.roi_align", roiAlign},
      {"torchvision.deform_conv2d", deformConv},
  };
  return rows;
}

}  // namespace ferry::pytorch
