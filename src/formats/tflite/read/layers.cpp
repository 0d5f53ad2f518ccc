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

// x, the weights and any bias, with the quantization that the kernels take them to have.
Values weightedOperands(const Expr& x, Value* weights, Value* bias) {
  if (!x->isQuantized()) weights = asSymmetric({x.builder(), weights});
  if (!bias) return {x, weights};
  if (!x->isQuantized() || !weights->isQuantized() || !isInteger(bias->dtype())) return {x, weights, bias};
  const Element element = biasElement(x->element(), weights->element(), bias->element());
  return {x, weights, element == bias->element() ? bias : Expr(x.builder(), bias).apply(Reinterpret{element})};
}

Values readConv2d(const Reading& op) {
  const auto& options = op.options<schema::Conv2DOptions>();
  Conv conv{layout, windowOf(options.padding(), {options.stride_h(), options.stride_w()},
                             {options.dilation_h_factor(), options.dilation_w_factor()})};
  const Dim& channels = op[0]->dim(-1);
  if (channels.isStatic() && op[1]->dim(-1).valueOr(0) > 0) conv.groups = channels.value() / op[1]->dim(-1).value();
  return withActivation(op, conv, weightedOperands(op[0], op[1], op.optional(2)), options.fused_activation_function());
}

Values readDepthwiseConv2d(const Reading& op) {
  const auto& options = op.options<schema::DepthwiseConv2DOptions>();
  Conv conv{layout, windowOf(options.padding(), {options.stride_h(), options.stride_w()},
                             {options.dilation_h_factor(), options.dilation_w_factor()})};
  // The multiplier is redundant, and some converters leave it at zero.
  conv.groups = (op[0]->dim(-1).isStatic() || options.depth_multiplier() < 1
                     ? op[0]->dim(-1)
                     : floorDiv(op[1]->dim(-1), options.depth_multiplier()))
                    .value();
  conv.wasDepthwise = conv.groups == 1;
  return withActivation(op, conv, weightedOperands(op[0], op[1].transpose({3, 1, 2, 0}), op.optional(2)),
                        options.fused_activation_function());
}

Window windowOf(const schema::Conv3DOptions& options) {
  return windowOf(options.padding(), {options.stride_d(), options.stride_h(), options.stride_w()},
                  {options.dilation_d_factor(), options.dilation_h_factor(), options.dilation_w_factor()});
}

Values readConv3d(const Reading& op) {
  const auto& options = op.options<schema::Conv3DOptions>();
  return withActivation(op, Conv{layout, windowOf(options)},
                        weightedOperands(op[0], op[1].transpose({4, 0, 1, 2, 3}), op.optional(2)),
                        options.fused_activation_function());
}

// The kernel pads in front as the forward convolution from the result's size would; the size settles the rest.
Values convolveTransposed(const Reading& op, const Window& forward, const Values& operands, const Shape& result,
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
    return withActivation(op, cutting(before, after), operands, activation);

  // What is cut from the edges is known only at run time.
  const Shape none(kernel.size(), 0);
  for (Shape* amounts : {&before, &after})
    for (Dim& amount : *amounts) amount = -amount;
  const Expr cut =
      padSpatially(Expr(op.b, operands[0]).apply(cutting(none, none), {operands[1]}), layout, before, after);
  return withActivation(op, Binary{Binary::Add}, {cut, operands.size() > 2 ? operands[2] : cut.like(0)}, activation);
}

Values readTransposeConv(const Reading& op) {
  const auto& options = op.options<schema::TransposeConvOptions>();
  const Values operands = weightedOperands(op[2], op[1], op.optional(3));
  const Window window = windowOf(options.padding(), {options.stride_h(), options.stride_w()});
  return convolveTransposed(op, window, operands, op.sizes(0), options.fused_activation_function());
}

Values readConv3dTranspose(const Reading& op) {
  const auto& options = op.options<schema::Conv3DOptions>();
  const Values operands = weightedOperands(op[2], op[1].transpose({3, 0, 1, 2, 4}), op.optional(3));
  return convolveTransposed(op, windowOf(options), operands, op.sizes(0), options.fused_activation_function());
}

// MediaPipe's. Its options are a C struct: the padding (1 is SAME), then the strides along the width and the height.
Values readTransposeConvWithBias(const Reading& op) {
  std::array<int32_t, 3> fields{};
  std::memcpy(fields.data(), readBytes(*op.file->customOptionsOf(*op.table), 0, sizeof fields).data(), sizeof fields);
  const Window window = windowOf(fields[0] == 1 ? Padding::SAME : Padding::VALID, {fields[2], fields[1]});
  const Ints kernel = kernelOf(op[1]->type());
  window.check(kernel);
  checkRank("input", op[0]->type(), 4);
  Shape result = op[0]->shape();
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim gaps = result[axis + 1] - 1;
    const Dim padding = window.same ? max(kernel[axis] - floorMod(gaps, window.strides[axis]) - 1, 0) : 0;
    result[axis + 1] = gaps * window.strides[axis] + kernel[axis] - padding;
  }
  const Values operands = weightedOperands(op[0], op[1], op[2]);
  return convolveTransposed(op, window, operands, result, schema::Activation::NONE);
}

Values readFullyConnected(const Reading& op) {
  const auto& options = op.options<schema::FullyConnectedOptions>();
  if (options.weights_format() != 0) return passThrough(op);
  const Expr x = options.keep_num_dims() ? op[0] : op[0].reshape({-1, op[1]->dim(-1)});
  Value* bias = op.optional(2);
  if (bias && bias->rank() != 1) bias = op[2].reshape({-1});
  return withActivation(op, Dense(), weightedOperands(x, op[1], bias), options.fused_activation_function());
}

Values readBatchMatMul(const Reading& op) {
  const auto& options = op.options<schema::BatchMatMulOptions>();
  if (op.resultType() == DType::Int32) return passThrough(op);
  return op.b.addAll(MatMul{options.adj_x(), options.adj_y()}, op.inputs());
}

Values readPool(const Reading& op) {
  const auto& options = op.options<schema::Pool2DOptions>();
  const Pool pool{op.code == MAX_POOL_2D ? Pool::Max : Pool::Average,
                  layout,
                  {options.filter_height(), options.filter_width()},
                  windowOf(options.padding(), {options.stride_h(), options.stride_w()})};
  op.keepScale();
  if (op.code != L2_POOL_2D) return withActivation(op, pool, op.inputs(), options.fused_activation_function());
  return {activated(op[0].unary(Unary::Square).apply(pool).unary(Unary::Sqrt), options.fused_activation_function())};
}

Values resized(const Reading& op, Resize resize, bool alignsCorners, bool isCentred) {
  using Coordinates = Resize::Coordinates;
  if (alignsCorners && isCentred) return passThrough(op);
  const Shape sizes = op.sizes(1);
  checkRank("input", op[0]->type(), 4);
  if (sizes.size() != 2) invalid("its new size, ", sizes, ", is not a height and a width");
  resize.shape = imageShape(layout, op[0]->dim(0), op[0]->dim(3), sizes);
  const Coordinates centred =
      resize.method == Resize::Method::Nearest ? Coordinates::TfHalfPixelForNearest : Coordinates::HalfPixel;
  resize.coordinates = isCentred ? centred : Coordinates::Asymmetric;
  if (alignsCorners) resize.coordinates = Coordinates::AlignCorners;
  op.keepScale();
  return {op[0].apply(resize)};
}

Values readResizeBilinear(const Reading& op) {
  const auto& options = op.options<schema::ResizeBilinearOptions>();
  return resized(op, {.method = Resize::Method::Linear}, options.align_corners(), options.half_pixel_centers());
}

Values readResizeNearest(const Reading& op) {
  const auto& options = op.options<schema::ResizeNearestNeighborOptions>();
  Resize resize{.rounding = options.align_corners() ? Resize::Rounding::HalfUp : Resize::Rounding::Floor};
  resize.multiplies = true;
  return resized(op, resize, options.align_corners(), options.half_pixel_centers());
}

Values readDepthToSpace(const Reading& op) {
  return {op[0].apply(DepthToSpace{layout, op.options<schema::DepthToSpaceOptions>().block_size()})};
}

Values readSpaceToDepth(const Reading& op) {
  return {op[0].apply(SpaceToDepth{layout, op.options<schema::SpaceToDepthOptions>().block_size()})};
}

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
      {CONV_2D, 2, 3, readConv2d},
      {DEPTHWISE_CONV_2D, 2, 3, readDepthwiseConv2d},
      {CONV_3D, 2, 3, readConv3d},
      {TRANSPOSE_CONV, 3, 4, readTransposeConv},
      {CONV_3D_TRANSPOSE, 3, 4, readConv3dTranspose},
      {CUSTOM, 3, 3, readTransposeConvWithBias, "Convolution2DTransposeBias"},
      {FULLY_CONNECTED, 2, 3, readFullyConnected},
      {BATCH_MATMUL, 2, 2, readBatchMatMul},
      {MAX_POOL_2D, 1, 1, readPool},
      {AVERAGE_POOL_2D, 1, 1, readPool},
      {L2_POOL_2D, 1, 1, readPool},
      {RESIZE_BILINEAR, 2, 2, readResizeBilinear},
      {RESIZE_NEAREST_NEIGHBOR, 2, 2, readResizeNearest},
      {DEPTH_TO_SPACE, 1, 1, readDepthToSpace},
      {SPACE_TO_DEPTH, 1, 1, readSpaceToDepth},
  };
}

}  // namespace ferry::tflite
