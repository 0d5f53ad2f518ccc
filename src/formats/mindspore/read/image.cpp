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
using List = const flatbuffers::Vector<int64_t>*;

constexpr Layout channelsLast = Layout::ChannelsLast;

// The first `count` entries, or that many of `fallback` if the list is shorter.
Ints leading(List list, size_t count, int64_t fallback) {
  Ints values = intsOf(list);
  if (values.size() < count) values.clear();
  values.resize(count, fallback);
  return values;
}

Window windowOf(List strides, List dilations, fb::PadMode mode, List pads) {
  const Ints sides = leading(mode == fb::PadMode::Explicit ? pads : nullptr, 4, 0);
  return {leading(strides, 2, 1),
          leading(dilations, 2, 1),
          {sides[0], sides[2]},
          {sides[1], sides[3]},
          mode == fb::PadMode::Same};
}

Values readConv(const Reading& r) {
  const auto& a = r.attributes<fb::Convolution>();
  const Conv op{channelsLast, windowOf(a.strides(), a.dilations(), a.pad_mode(), a.pads()),
                std::max<int64_t>(a.groups(), 1)};
  return {r.activated(op, r.inputs(), a.activation())};
}

Values readConvTranspose(const Reading& r) {
  const auto& a = r.attributes<fb::Deconvolution>();
  ConvTranspose op{channelsLast, windowOf(a.strides(), a.dilations(), a.pad_mode(), a.pads()),
                   std::max<int64_t>(a.groups(), 1)};
  const Expr stored = r.input(1);  // [in, height, width, out / groups]
  const Ints kernel = fixedSizes({stored->dim(1), stored->dim(2)});
  const Ints added = leading(a.output_padding(), 2, 0);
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
  Values operands = r.inputs();
  operands[1] = stored.reshape({op.groups, share, kernel[0], kernel[1], stored->dim(3)})
                    .transpose({0, 4, 2, 3, 1})
                    .reshape({stored->dim(3) * op.groups, kernel[0], kernel[1], share});
  return {r.activated(op, operands, a.activation())};
}

Values readPool(const Reading& r) {
  const auto& a = r.attributes<fb::Pooling>();
  const bool isMax = r.kind() == Kind::MaxPoolFusion;
  if (a.global()) return {r.activated(Reduce{isMax ? Reduce::Max : Reduce::Mean, {1, 2}}, {r.input()}, a.activation())};
  const bool isSame = a.pad_mode() == fb::PadMode::Same;
  const Pool op{isMax ? Pool::Max : Pool::Average, channelsLast, leading(a.kernel(), 2, 0),
                windowOf(a.strides(), nullptr, isSame ? fb::PadMode::Same : fb::PadMode::Explicit, a.pads()),
                !isSame && a.round_mode() == fb::RoundMode::Ceil};
  return {r.activated(op, {r.input()}, a.activation())};
}

// The second input holds two or four sizes or factors, or is an image of the size wanted.
Shape resizedSizes(const Reading& r) {
  if (!r.has(1)) return {r.attributes<fb::Resize>().height(), r.attributes<fb::Resize>().width()};
  const Expr given = r.input(1);
  if (given->rank() == 4) return part(given->shape(), 1, 3);
  const int64_t count = elementCount(given->shape()).value();
  if (count != 2 && count != 4) unsupported("it has ", count, " sizes, not two or four");
  const int64_t first = count == 4 ? 1 : 0;
  if (isInteger(given->dtype())) return part(r.sizes(1), first, first + 2);
  const Expr sizes(r.b, r.b.sizes(part(r.input()->shape(), 1, 3), DType::Int32));
  return r.b.readSizes((sizes.cast(DType::Float32) * given.reshape({count}).narrow(0, first, 2)).cast(DType::Int32));
}

Values readResize(const Reading& r) {
  const auto& a = r.attributes<fb::Resize>();
  const Expr x = r.input();
  const Shape sizes = resizedSizes(r);
  Resize op{.shape = {x->dim(0), sizes[0], sizes[1], x->dim(3)}, .rounding = Resize::Rounding::Floor};
  switch (a.method()) {
    case fb::Interpolation::Nearest: break;
    case fb::Interpolation::Linear: op.method = Resize::Method::Linear; break;
    case fb::Interpolation::Cubic:
      op.method = Resize::Method::Cubic;
      op.cubicCoefficient = a.cubic_coefficient();
      break;
    default: invalid("its method is unknown");
  }
  switch (a.coordinates()) {
    case fb::Coordinates::HalfPixel: break;
    case fb::Coordinates::Asymmetric: op.coordinates = Resize::Coordinates::Asymmetric; break;
    case fb::Coordinates::AlignCorners:
      op.coordinates = Resize::Coordinates::AlignCorners;
      op.rounding = Resize::Rounding::HalfUp;
      break;
    default: unsupported("we do not know its coordinate mode");
  }
  return {x.apply(op)};
}

Values readDepthToSpace(const Reading& r) {
  const auto& a = r.attributes<fb::Depth>();
  return {r.input().apply(DepthToSpace{channelsLast, a.block(), stringOf(a.mode()) == "CRD"})};
}

Values readSpaceToDepth(const Reading& r) {
  return {r.input().apply(SpaceToDepth{channelsLast, r.attributes<fb::Depth>().block()})};
}

template <class Blocks>
Values readBlocks(const Reading& r) {
  const auto& a = r.attributes<fb::Blocks>();
  Blocks op{r.has(2) ? r.ints(1) : intsOf(a.block())};
  Shape margins = r.has(2) ? r.sizes(2) : Shape();
  if (!r.has(2) && a.margins())
    for (const fb::Row* row : itemsOf(a.margins()->data())) margins = joined(margins, shapeOf(intsOf(row->data())));
  for (size_t i = 0; i < margins.size(); ++i) (i % 2 == 0 ? op.before : op.after).push_back(margins[i]);
  return {r.input().apply(op)};
}

Values readLocalResponseNorm(const Reading& r) {
  const auto& a = r.attributes<fb::LocalResponseNorm>();
  return {
      r.input().apply(LocalResponseNorm{r.input()->rank() - 1, a.radius(), a.radius(), a.bias(), a.alpha(), a.beta()})};
}

Values readSuppression(const Reading& r) {
  const Expr boxes = r.input(0);
  const Expr scores = r.input(1);
  const auto threshold = [&](size_t slot) { return r.has(slot) ? r.input(slot).reshape({}) : scores.like(0); };
  const Dim limit = r.has(2) ? max(r.size(2), 0) : 0;
  const BatchedNms op{limit, r.attributes<fb::Suppression>().centred() != 0};
  const Expr found = boxes.reshape(padded(boxes->shape(), 3))
                         .apply(op, {scores.reshape(padded(scores->shape(), 3)), threshold(3), threshold(4)})
                         .cast(DType::Int32);
  // The limit holds for all images and classes together.
  const Expr kept = found.narrow(0, 0, min(found->dim(0), limit));
  return {boxes->rank() == 3 ? kept : kept.narrow(1, 2, 1).squeeze({1})};
}

Values readDetection(const Reading& r) {
  const auto& a = r.attributes<fb::Detection>();
  const auto& scales = itemsOf(a.scales());
  return r.b.addAll(DetectionPostProcess{a.classes(),
                                         a.max_detections(),
                                         a.classes_per_detection(),
                                         a.detections_per_class(),
                                         a.per_class(),
                                         a.score_threshold(),
                                         a.overlap_threshold(),
                                         {scales.begin(), scales.end()}},
                    r.inputs());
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
