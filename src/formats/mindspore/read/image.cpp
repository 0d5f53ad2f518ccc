// Primitives on images, which are always [batch, height, width, channels] whatever their `format` says.
#include <algorithm>
#include <utility>

#include "formats/mindspore/read/reading.h"
#include "ops/blocks.h"
#include "ops/convolution.h"
#include "ops/detection.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/resampling.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

constexpr Layout channelsLast = Layout::ChannelsLast;

// The first `count` entries, or that many of `fallback` if the list is shorter.
Ints leading(Ints values, size_t count, int64_t fallback) {
  if (values.size() < count) values.clear();
  values.resize(count, fallback);
  return values;
}

// A pool applies its pads in the Valid mode too.
Window windowOf(const Reading& n, bool isPool = false) {
  const auto mode = n.enumerated<fb::PadMode>("pad_mode");
  const bool isSame = mode == fb::PadMode::Same;
  const Ints pads = leading(n.ints("pads"), 4, 0);
  const Ints sides = mode == fb::PadMode::Explicit || (isPool && !isSame) ? pads : Ints(4);
  return {leading(n.ints("strides"), 2, 1),
          leading(n.ints("dilations"), 2, 1),
          {sides[0], sides[2]},
          {sides[1], sides[3]},
          isSame};
}

Expr readConv(const Reading& n) {
  const Conv op{channelsLast, windowOf(n), std::max<int64_t>(n.integer("groups"), 1)};
  return n.activated(op, n.inputs());
}

Expr readConvTranspose(const Reading& n) {
  ConvTranspose op{channelsLast, windowOf(n), std::max<int64_t>(n.integer("groups"), 1)};
  const Expr stored = n[1];  // [in, height, width, out / groups]
  const Ints kernel = fixedSizes({stored->dim(1), stored->dim(2)});
  const Ints added = leading(n.ints("output_padding"), 2, 0);
  const bool multipliesSize = std::exchange(op.window.same, false);
  op.window.check(kernel);
  for (const size_t axis : {0, 1}) {
    if (multipliesSize) {
      const int64_t excess = op.window.reach(axis, kernel[axis]) - op.window.strides[axis];
      op.window.padBefore[axis] = std::max<int64_t>(excess, 0) / 2;
      op.window.padAfter[axis] = excess - op.window.padBefore[axis];
    }
    op.window.padAfter[axis] -= std::clamp<int64_t>(added[axis], 0, INT32_MAX);
  }
  const Dim share = floorDiv(stored->dim(0), op.groups);
  Values operands = n.inputs();
  operands[1] = stored.reshape({op.groups, share, kernel[0], kernel[1], stored->dim(3)})
                    .transpose({0, 4, 2, 3, 1})
                    .reshape({stored->dim(3) * op.groups, kernel[0], kernel[1], share});
  return n.activated(op, operands);
}

Expr readPool(const Reading& n) {
  const bool isMax = n.kind() == Kind::MaxPoolFusion;
  if (n.flag("global")) return n.activated(Reduce{isMax ? Reduce::Max : Reduce::Mean, {1, 2}}, {n[0]});
  Pool op{isMax ? Pool::Max : Pool::Average, channelsLast, leading(n.ints("kernel"), 2, 0),
          windowOf(n, /*isPool=*/true)};
  op.roundsUp = n.enumerated<fb::RoundMode>("round_mode") == fb::RoundMode::Ceil && !op.window.same;
  return n.activated(op, {n[0]});
}

// The second input holds two or four sizes or factors, or is an image of the size wanted.
Shape resizedSizes(const Reading& n) {
  if (!n.has(1)) return {n.integer("height"), n.integer("width")};
  const Expr given = n[1];
  if (given->rank() == 4) return part(given->shape(), 1, 3);
  const int64_t count = elementCount(given->shape()).value();
  if (count != 2 && count != 4) unsupported("it has ", count, " sizes, not two or four");
  const int64_t first = count == 4 ? 1 : 0;
  if (isInteger(given->dtype())) return part(n.sizes(1), first, first + 2);
  const Expr sizes(n.b, n.b.sizes(part(n[0]->shape(), 1, 3), DType::Int32));
  return n.b.readSizes((sizes.cast(DType::Float32) * given.reshape({count}).narrow(0, first, 2)).cast(DType::Int32));
}

Expr readResize(const Reading& n) {
  const Expr x = n[0];
  const Shape sizes = resizedSizes(n);
  Resize op{.shape = {x->dim(0), sizes[0], sizes[1], x->dim(3)}, .rounding = Resize::Rounding::Floor};
  switch (n.enumerated<fb::Interpolation>("method")) {
    case fb::Interpolation::Nearest: break;
    case fb::Interpolation::Linear: op.method = Resize::Method::Linear; break;
    case fb::Interpolation::Cubic:
      op.method = Resize::Method::Cubic;
      op.cubicCoefficient = n.real("cubic_coefficient");
      break;
    default: invalid("its method is unknown");
  }
  switch (n.enumerated<fb::Coordinates>("coordinates")) {
    case fb::Coordinates::HalfPixel:
      if (op.method == Resize::Method::Cubic &&
          !(provablyAtMost(sizes[0], x->dim(1)) && provablyAtMost(sizes[1], x->dim(2))))
        unsupported("the runtime moves the first samples of a cubic enlargement from half-pixel coordinates");
      break;
    case fb::Coordinates::Asymmetric: op.coordinates = Resize::Coordinates::Asymmetric; break;
    case fb::Coordinates::AlignCorners:
      op.coordinates = Resize::Coordinates::AlignCorners;
      op.rounding = Resize::Rounding::HalfUp;
      break;
    default: unsupported("we do not know its coordinate mode");
  }
  return x.apply(op);
}

Expr readDepthToSpace(const Reading& n) {
  return n[0].apply(DepthToSpace{channelsLast, n.integer("block"), n.choice<bool>("mode", {"DCR", "CRD"})});
}

Expr readSpaceToDepth(const Reading& n) { return n[0].apply(SpaceToDepth{channelsLast, n.integer("block")}); }

template <class Blocks>
Expr readBlocks(const Reading& n) {
  Blocks op{n.ints({"block", 1})};
  const Shape margins = n.sizes({"margins", 2});
  for (size_t i = 0; i < margins.size(); ++i) (i % 2 == 0 ? op.before : op.after).push_back(margins[i]);
  return n[0].apply(op);
}

Expr readLocalResponseNorm(const Reading& n) {
  return n[0].apply(LocalResponseNorm{n[0]->rank() - 1, n.integer("radius"), n.integer("radius"), n.real("bias"),
                                      n.real("alpha"), n.real("beta")});
}

Values readSuppression(const Reading& n) {
  const Expr boxes = n[0];
  const Expr scores = n[1];
  const auto threshold = [&](size_t slot) { return n.has(slot) ? n[slot].reshape({}) : scores.like(0); };
  const Dim limit = n.has(2) ? max(n.size(2), 0) : 0;
  const BatchedNms op{limit, n.flag("centred")};
  const Expr found = boxes.reshape(padded(boxes->shape(), 3))
                         .apply(op, {scores.reshape(padded(scores->shape(), 3)), threshold(3), threshold(4)})
                         .cast(DType::Int32);
  // The limit holds for all images and classes together.
  const Expr kept = found.narrow(0, 0, min(found->dim(0), limit));
  return {boxes->rank() == 3 ? kept : kept.narrow(1, 2, 1).squeeze({1})};
}

Values readDetection(const Reading& n) {
  // The file's order is height, width, x, y.
  const std::vector<double> scales = n.reals("scales");
  if (scales.size() != 4) invalid("it has ", scales.size(), " scales, not four");
  return n.b.addAll(
      DetectionPostProcess{n.integer("classes"), n.integer("max_detections"), n.integer("classes_per_detection"),
                           n.integer("detections_per_class"), n.flag("per_class"), n.real("score_threshold"),
                           n.real("overlap_threshold"), permuted(scales, {3, 2, 0, 1})},
      n.inputs());
}

}  // namespace

std::vector<Respelling> imageRespellings() {
  return {{Kind::AvgPoolFusion, readPool},
          {Kind::BatchToSpace, readBlocks<BatchToSpace>},
          {Kind::BatchToSpaceND, readBlocks<BatchToSpace>},
          {Kind::Conv2DFusion, readConv},
          {Kind::Conv2dTransposeFusion, readConvTranspose},
          {Kind::DepthToSpace, readDepthToSpace},
          {Kind::DetectionPostProcess, readDetection},
          {Kind::LRN, readLocalResponseNorm},
          {Kind::MaxPoolFusion, readPool},
          {Kind::NonMaxSuppression, readSuppression},
          {Kind::Resize, readResize},
          {Kind::SpaceToBatch, readBlocks<SpaceToBatch>},
          {Kind::SpaceToBatchND, readBlocks<SpaceToBatch>},
          {Kind::SpaceToDepth, readSpaceToDepth}};
}

}  // namespace ferry::mindspore
