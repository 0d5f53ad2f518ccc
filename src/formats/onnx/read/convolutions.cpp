// ONNX's convolution weights are [out, in / groups, kernel...], and a transposed one's [in, out / groups, kernel...].
#include "formats/onnx/read/windows.h"
#include "ops/convolution.h"
#include "ops/indexing.h"
#include "ops/sampling.h"

namespace ferry::onnx {
namespace {

Expr channelsLast(const Expr& weights) {
  if (weights->rank() < 3) invalid("its weights have the shape ", weights->shape());
  return weights.transpose(layoutChange(Layout::ChannelsFirst, Layout::ChannelsLast, weights->rank()));
}

Values weightsAndBias(const Reading& n, Value* weights) {
  return n.hasData(2) ? Values{weights, n[2]} : Values{weights};
}

Expr conv(const Reading& n) {
  const Expr weights = channelsLast(n[1]);
  const Ints kernel = kernelOf(weights->type());
  const Conv op{.window = windowOf(n, n[0]->shape(), kernel), .groups = n.integer("group", 1)};
  return withoutSkippedStart(n, n[0], kernel).apply(op, weightsAndBias(n, weights));
}

Expr transposedWeights(const Expr& weights, int64_t groups) {
  const int64_t rank = weights->rank();
  if (rank < 3 || groups < 1) invalid("it has ", groups, " groups and weights of shape ", weights->shape());
  if (groups == 1) return weights.transpose(movingAxis(rank, 0, rank - 1));
  const Dim inputs = floorDiv(weights->dim(0), groups);
  const Shape kernel = part(weights->shape(), 2, rank);
  return weights.reshape(joined({groups, inputs, weights->dim(1)}, kernel))
      .transpose(movingAxis(rank + 1, 1, rank))
      .reshape(joined(joined({weights->dim(1) * groups}, kernel), {inputs}));
}

Window transposedWindow(const Reading& n, const Ints& kernel) {
  Window window = listedWindow(n, kernel);
  const Ints extra = n.ints("output_padding", Ints(kernel.size()));
  const Ints wanted = n.ints("output_shape");  // perhaps with the batch and the channels in front
  if (extra.size() != kernel.size() || (!wanted.empty() && wanted.size() < kernel.size()))
    invalid("its output_padding or output_shape does not suit the kernel ", kernel);
  const AutoPad mode = autoPadOf(n);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim stride = window.strides[axis];
    const Dim reach = Dim(window.reach(axis, kernel[axis])) + extra[axis];
    Dim total = Dim(window.padBefore[axis]) + window.padAfter[axis];
    if (!wanted.empty() || isSame(mode)) {
      const Dim& size = n[0]->dim(static_cast<int64_t>(axis) + 2);
      total = wanted.empty() ? max(reach - stride, 0)
                             : (size - 1) * stride + reach - wanted[wanted.size() - kernel.size() + axis];
      window.padBefore[axis] = floorDiv(max(total, 0) + (mode == AutoPad::SameUpper ? 0 : 1), 2).value();
    }
    window.padAfter[axis] = (total - window.padBefore[axis] - extra[axis]).value();
  }
  return window;
}

Expr convTranspose(const Reading& n) {
  const int64_t groups = n.integer("group", 1);
  const Expr weights = transposedWeights(n[1], groups);
  const ConvTranspose op{.window = transposedWindow(n, kernelOf(weights->type())), .groups = groups};
  return n[0].apply(op, weightsAndBias(n, weights));
}

Expr deformConv(const Reading& n) {
  n.keep(Keep::Always);
  const Expr weights = channelsLast(n[1]);
  Values operands{weights, n[2], n.hasData(3) ? n[3] : filled(n.b, {weights->dim(0)}, 0, weights->element())};
  if (n.hasData(4)) operands.push_back(n[4]);
  const Window window = listedWindow(n, kernelOf(weights->type()));
  return n[0].apply(DeformConv{window, n.integer("group", 1), n.integer("offset_group", 1)}, operands);
}

// Adds each column's elements to the places that they were taken from, and drops those that were padding.
Expr columnsToImage(const Reading& n) {
  const Shape sizes = n.extents(1);
  const Ints kernel = n.ints(2);
  if (sizes.size() != kernel.size() || kernel.empty())
    invalid("its block ", kernel, " does not suit the image ", sizes);
  const Expr positions = windowPositions(n.b, sizes, kernel, listedWindow(n, kernel)).reshape({-1, 1});
  const Dim channels = floorDiv(n[0]->dim(1), product(kernel));
  const Dim planes = n[0]->dim(0) * channels;
  const Expr updates = n[0].reshape({planes, positions->dim(0)}).transpose({1, 0});
  const Dim area = elementCount(sizes);
  const Expr sums =
      filled(n.b, {area + 1, planes}, 0, n[0]->element()).apply(ScatterNd{Combine::Add}, {positions, updates});
  return sums.narrow(0, 0, area).transpose({1, 0}).reshape(joined({n[0]->dim(0), channels}, sizes));
}

}  // namespace

Respellings convolutionRespellings() {
  static const Respelling rows[] = {
      {"Col2Im", columnsToImage},
      {"Conv", conv, Keep::Never},
      {"ConvTranspose", convTranspose, Keep::Never},
      {"DeformConv", deformConv},
  };
  return rows;
}

}  // namespace ferry::onnx
