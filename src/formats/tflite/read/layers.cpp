// Readers of convolutions, matrix products, pooling and resampling.
#include <array>
#include <cstring>

#include "formats/tflite/read/reading.h"
#include "ops/checks/layers.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/linear.h"
#include "ops/pooling.h"
#include "ops/resampling.h"
#include "rewrite/axes/spatial.h"

namespace ferry::tflite {
namespace {

using enum Code;
using schema::Padding;

constexpr Layout layout = Layout::ChannelsLast;

Window windowOf(Padding padding, const Ints& strides, const Ints& dilations = {1, 1}) {
  if (padding != Padding::SAME && padding != Padding::VALID) invalid("its padding is neither SAME nor VALID");
  return {strides, dilations, Ints(strides.size()), Ints(strides.size()), padding == Padding::SAME};
}

// `axes` holds the letters that end the options' names: "hw" for stride_h and stride_w.
Window windowOf(const Reading& n, std::string_view axes) {
  Ints strides;
  Ints dilations;
  for (size_t i = 0; i < axes.size(); ++i) {
    strides.push_back(n.integer(text("stride_", axes.substr(i, 1))));
    dilations.push_back(n.integer(text("dilation_", axes.substr(i, 1), "_factor"), 1));
  }
  return windowOf(n.enumerated<Padding>("padding"), strides, dilations);
}

// x, the weights and any bias, with the quantization that the kernels take them to have.
Values weightedOperands(const Expr& x, Value* weights, Value* bias) {
  if (!x->isQuantized()) weights = asSymmetric({x.builder(), weights});
  if (!bias) return {x, weights};
  if (!x->isQuantized() || !weights->isQuantized() || !isInteger(bias->dtype())) return {x, weights, bias};
  const Element element = biasElement(x->element(), weights->element(), bias->element());
  return {x, weights, element == bias->element() ? bias : Expr(x.builder(), bias).apply(Reinterpret{element})};
}

Values readConv2d(const Reading& n) {
  Conv conv{layout, windowOf(n, "hw")};
  const Dim& channels = n[0]->dim(-1);
  if (channels.isStatic() && n[1]->dim(-1).valueOr(0) > 0) conv.groups = channels.value() / n[1]->dim(-1).value();
  return withActivation(n, conv, weightedOperands(n[0], n[1], n.optional(2)), n.activation());
}

Values readDepthwiseConv2d(const Reading& n) {
  Conv conv{layout, windowOf(n, "hw")};
  // The multiplier follows from the channels, and some converters leave it at zero, so it is a last resort.
  const int64_t multiplier = n.integer("depth_multiplier");
  const bool needsMultiplier = !n[0]->dim(-1).isStatic() && multiplier > 0;
  conv.groups = (needsMultiplier ? floorDiv(n[1]->dim(-1), multiplier) : n[0]->dim(-1)).value();
  conv.wasDepthwise = conv.groups == 1;
  return withActivation(n, conv, weightedOperands(n[0], n[1].transpose({3, 1, 2, 0}), n.optional(2)), n.activation());
}

Values readConv3d(const Reading& n) {
  return withActivation(n, Conv{layout, windowOf(n, "dhw")},
                        weightedOperands(n[0], n[1].transpose({4, 0, 1, 2, 3}), n.optional(2)), n.activation());
}

// The padding in front is that of the forward convolution on a tensor of the result's shape. The padding behind is
// whatever then gives that shape.
Values convolveTransposed(const Reading& n, const Window& forward, const Values& operands, const Shape& result,
                          schema::Activation activation) {
  const Shape sizes = spatialSizes(layout, operands[0]->shape());
  const Shape wanted = spatialSizes(layout, result);
  const Ints kernel = kernelOf(operands[1]->type());
  forward.check(kernel);
  if (sizes.size() != kernel.size() || wanted.size() != kernel.size()) invalid("it cannot give the shape ", result);
  Shape before;
  Shape after;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim full = (sizes[axis] - 1) * forward.strides[axis] + forward.reach(axis, kernel[axis]);
    before.push_back(forward.padding(axis, wanted[axis], kernel[axis]).first);
    after.push_back(full - wanted[axis] - before.back());
  }
  const auto cutting = [&](const Shape& front, const Shape& back) {
    return ConvTranspose{layout, {forward.strides, forward.dilations, fixedSizes(front), fixedSizes(back)}};
  };
  if (isStatic(joined(before, after)) || operands[0]->isQuantized())
    return withActivation(n, cutting(before, after), operands, activation);

  // What is cut from the edges is known only at run time.
  const Shape none(kernel.size(), 0);
  for (Shape* amounts : {&before, &after})
    for (Dim& amount : *amounts) amount = -amount;
  const Expr cut =
      padSpatially(Expr(n.b, operands[0]).apply(cutting(none, none), {operands[1]}), layout, before, after);
  return withActivation(n, Binary{Binary::Add}, {cut, operands.size() > 2 ? operands[2] : cut.like(0)}, activation);
}

Values readTransposeConv(const Reading& n) {
  const Values operands = weightedOperands(n[2], n[1], n.optional(3));
  const Window window = windowOf(n, "hw");
  return convolveTransposed(n, window, operands, n.sizes(0), n.activation());
}

Values readConv3dTranspose(const Reading& n) {
  const Values operands = weightedOperands(n[2], n[1].transpose({3, 0, 1, 2, 4}), n.optional(3));
  return convolveTransposed(n, windowOf(n, "dhw"), operands, n.sizes(0), n.activation());
}

// MediaPipe's. Its options are a C struct: the padding (1 is SAME), then the strides along the width and the height.
Values readTransposeConvWithBias(const Reading& n) {
  std::array<int32_t, 3> fields{};
  std::memcpy(fields.data(), readBytes(*n.op.file->customOptionsOf(*n.op.table), 0, sizeof fields).data(),
              sizeof fields);
  const Window window = windowOf(fields[0] == 1 ? Padding::SAME : Padding::VALID, {fields[2], fields[1]});
  const Ints kernel = kernelOf(n[1]->type());
  window.check(kernel);
  checkRank("input", n[0]->type(), 4);
  Shape result = n[0]->shape();
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim gaps = result[axis + 1] - 1;
    const Dim padding = window.same ? max(kernel[axis] - floorMod(gaps, window.strides[axis]) - 1, 0) : 0;
    result[axis + 1] = gaps * window.strides[axis] + kernel[axis] - padding;
  }
  const Values operands = weightedOperands(n[0], n[1], n[2]);
  return convolveTransposed(n, window, operands, result, schema::Activation::NONE);
}

Values readFullyConnected(const Reading& n) {
  // Passing an operator through copies only the scalars among these options.
  if (n.flag("weights_format") && !n.has("quant_spec")) return passThrough(n);
  const Expr x = n.flag("keep_num_dims") ? n[0] : n[0].reshape({-1, n[1]->dim(-1)});
  Value* bias = n.optional(2);
  if (bias && bias->rank() != 1) bias = n[2].reshape({-1});
  return withActivation(n, Dense(), weightedOperands(x, n[1], bias), n.activation());
}

Values readBatchMatMul(const Reading& n) {
  if (n.resultType() == DType::Int32) return passThrough(n);
  return n.b.addAll(MatMul{n.flag("adj_x"), n.flag("adj_y")}, n.inputs());
}

Values readPool(const Reading& n) {
  const Pool pool{n.op.code == MAX_POOL_2D ? Pool::Max : Pool::Average,
                  layout,
                  {n.integer("filter_height"), n.integer("filter_width")},
                  windowOf(n, "hw")};
  n.keepScale();
  if (n.op.code != L2_POOL_2D) return withActivation(n, pool, n.inputs(), n.activation());
  return {activated(n[0].unary(Unary::Square).apply(pool).unary(Unary::Sqrt), n.activation())};
}

Values resized(const Reading& n, Resize resize, bool alignsCorners, bool isCentred) {
  using Coordinates = Resize::Coordinates;
  if (alignsCorners && isCentred) return passThrough(n);
  const Shape sizes = n.sizes(1);
  checkRank("input", n[0]->type(), 4);
  if (sizes.size() != 2) invalid("its new size, ", sizes, ", is not a height and a width");
  resize.shape = imageShape(layout, n[0]->dim(0), n[0]->dim(3), sizes);
  const Coordinates centred =
      resize.method == Resize::Method::Nearest ? Coordinates::TfHalfPixelForNearest : Coordinates::HalfPixel;
  resize.coordinates = isCentred ? centred : Coordinates::Asymmetric;
  if (alignsCorners) resize.coordinates = Coordinates::AlignCorners;
  n.keepScale();
  return {n[0].apply(resize)};
}

Values readResizeBilinear(const Reading& n) {
  return resized(n, {.method = Resize::Method::Linear}, n.flag("align_corners"), n.flag("half_pixel_centers"));
}

Values readResizeNearest(const Reading& n) {
  Resize resize{.rounding = n.flag("align_corners") ? Resize::Rounding::HalfUp : Resize::Rounding::Floor};
  resize.multiplies = true;
  return resized(n, resize, n.flag("align_corners"), n.flag("half_pixel_centers"));
}

Values readDepthToSpace(const Reading& n) { return {n[0].apply(DepthToSpace{layout, n.integer("block_size")})}; }

Values readSpaceToDepth(const Reading& n) { return {n[0].apply(SpaceToDepth{layout, n.integer("block_size")})}; }

}  // namespace

Value* asSymmetric(const Expr& weights) {
  if (!weights->isQuantized()) return weights;
  Quantization parameters = *weights->element().quantization;
  parameters.zeroPoints.clear();
  const Element element(DType::Int8, std::move(parameters));
  return weights->element() == element ? weights : weights.apply(Reinterpret{element});
}

OperatorReaders layerReaders() {
  return {
      {CONV_2D, 2, 3, readConv2d, Options::Conv2DOptions},
      {DEPTHWISE_CONV_2D, 2, 3, readDepthwiseConv2d, Options::DepthwiseConv2DOptions},
      {CONV_3D, 2, 3, readConv3d, Options::Conv3DOptions},
      {TRANSPOSE_CONV, 3, 4, readTransposeConv, Options::TransposeConvOptions},
      {CONV_3D_TRANSPOSE, 3, 4, readConv3dTranspose, Options::Conv3DOptions},
      {CUSTOM, 3, 3, readTransposeConvWithBias, Options::NONE, "Convolution2DTransposeBias"},
      {FULLY_CONNECTED, 2, 3, readFullyConnected, Options::FullyConnectedOptions},
      {BATCH_MATMUL, 2, 2, readBatchMatMul, Options::BatchMatMulOptions},
      {MAX_POOL_2D, 1, 1, readPool, Options::Pool2DOptions},
      {AVERAGE_POOL_2D, 1, 1, readPool, Options::Pool2DOptions},
      {L2_POOL_2D, 1, 1, readPool, Options::Pool2DOptions},
      {RESIZE_BILINEAR, 2, 2, readResizeBilinear, Options::ResizeBilinearOptions},
      {RESIZE_NEAREST_NEIGHBOR, 2, 2, readResizeNearest, Options::ResizeNearestNeighborOptions},
      {DEPTH_TO_SPACE, 1, 1, readDepthToSpace, Options::DepthToSpaceOptions},
      {SPACE_TO_DEPTH, 1, 1, readSpaceToDepth, Options::SpaceToDepthOptions},
  };
}

}  // namespace ferry::tflite
