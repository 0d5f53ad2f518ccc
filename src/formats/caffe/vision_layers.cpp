// Layers with a window or a matrix of weights.
#include <algorithm>

#include "formats/caffe/layer.h"
#include "ops/convolution.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/pooling.h"

namespace ferry::caffe {
namespace {

constexpr Layout channelsFirst = Layout::ChannelsFirst;

// From NAME_h and NAME_w, or from a list with one entry for each spatial axis or one for all.
Ints perAxis(const Layer& layer, std::string_view name, std::string_view listName, int64_t fallback) {
  const Message& given = layer.parameters;
  if (given.has(text(name, "_h")) || given.has(text(name, "_w")))
    return {given.integer(text(name, "_h"), fallback), given.integer(text(name, "_w"), fallback)};
  const Ints list = given.ints(listName);
  const size_t count = spatialSizes(channelsFirst, layer.bottom()->shape()).size();
  return list.size() > 1 ? list : Ints(count, list.empty() ? fallback : list[0]);
}

Ints kernelSizes(const Layer& layer) { return perAxis(layer, "kernel", "kernel_size", 0); }

Window windowOf(const Layer& layer) {
  const Ints pads = perAxis(layer, "pad", "pad", 0);
  const Window window{perAxis(layer, "stride", "stride", 1), perAxis(layer, "dilation", "dilation", 1), pads, pads};
  window.check(kernelSizes(layer));
  return window;
}

int64_t groupsOf(const Layer& layer) {
  if (layer.axis(1) != 1) unsupported("its channels are not axis 1");
  const int64_t groups = layer.parameters.integer("group", 1);
  if (groups < 1) invalid("it has no groups");
  return groups;
}

Values withBias(const Layer& layer, Value* weights) {
  if (!layer.parameters.flag("bias_term", true)) return {weights};
  return {weights, layer.blob(1, {layer.parameters.integer("num_output")})};
}

// One layer may apply its weights to several bottoms.
Values onEachBottom(const Layer& layer, const Op& op, Value* weights) {
  const Values operands = withBias(layer, weights);
  Values tops;
  for (Value* bottom : layer.bottoms) tops.push_back(Expr(layer.b, bottom).apply(op, operands));
  return tops;
}

Values readConvolution(const Layer& layer) {
  const Conv op{channelsFirst, windowOf(layer), groupsOf(layer)};
  const Expr weights = layer.blob(0, joined({layer.parameters.integer("num_output"), -1}, shapeOf(kernelSizes(layer))));
  return onEachBottom(layer, op, weights.transpose(movingAxis(weights->rank(), 1, weights->rank() - 1)));
}

// The blob is [in, out / groups, kernel...].
Values readDeconvolution(const Layer& layer) {
  const ConvTranspose op{channelsFirst, windowOf(layer), groupsOf(layer)};
  const int64_t outputs = layer.parameters.integer("num_output");
  const Shape kernel = shapeOf(kernelSizes(layer));
  const Expr grouped = layer.blob(0, joined({op.groups, -1, outputs / op.groups}, kernel));
  const Expr weights = grouped.transpose(movingAxis(grouped->rank(), 1, grouped->rank() - 1));
  return onEachBottom(layer, op, weights.reshape(joined(joined({outputs}, kernel), {grouped->dim(1)})));
}

Values readInnerProduct(const Layer& layer) {
  const int64_t outputs = layer.parameters.integer("num_output");
  const Expr weights = layer.parameters.flag("transpose") ? layer.blob(0, {-1, outputs}).transpose({1, 0})
                                                          : layer.blob(0, {outputs, -1});
  const Expr rows = layer.bottom().reshape(joined(part(layer.bottom()->shape(), 0, layer.axis(1)), {weights->dim(1)}));
  return {rows.apply(Dense(), withBias(layer, weights))};
}

// Sizes round up, and an average counts the padding but not what lies beyond it.
Expr pooled(const Expr& x, std::string_view method, const Ints& kernel, const Window& window, bool roundsUp = true) {
  if (method != "MAX" && method != "AVE") unsupported("Caffe itself has no CPU kernel for the method ", method);
  return x.apply(
      Pool{method == "MAX" ? Pool::Max : Pool::Average, channelsFirst, kernel, window, roundsUp, method == "AVE"});
}

// Caffe drops a window that starts beyond the image only where there is padding.
bool mayEndOutside(const Shape& image, const Ints& kernel, const Window& window) {
  if (std::ranges::any_of(window.padBefore, [](int64_t pad) { return pad > 0; })) return false;
  return std::ranges::any_of(sequence(0, std::ssize(kernel)), [&](int64_t axis) {
    const Dim& size = image.at(axis + 2);
    const int64_t stride = window.strides[axis];
    return stride > kernel[axis] && less(ceilDiv(size - kernel[axis], stride) * stride, size) != 1;
  });
}

Values readPooling(const Layer& layer) {
  const Message& given = layer.parameters;
  const Expr x = layer.bottom();
  const std::string method = given.text("pool", "MAX");
  if (given.flag("global_pooling") && method != "STOCHASTIC")
    return {x.reduce(method == "MAX" ? Reduce::Max : Reduce::Mean, sequence(2, x->rank()))};
  const bool roundsUp = given.text("round_mode") != "FLOOR" && given.flag("ceil_mode", true);
  if (roundsUp && mayEndOutside(x->shape(), kernelSizes(layer), windowOf(layer)))
    unsupported("its last window can lie outside the image, where Caffe gives no meaningful number");
  return {pooled(x, method, kernelSizes(layer), windowOf(layer), roundsUp)};
}

Values readPyramid(const Layer& layer) {
  const Expr x = layer.bottom();
  const int64_t height = layer.parameters.integer("pyramid_height");
  if (height < 1 || height > 16) invalid("its pyramid has ", height, " levels");
  Values levels;
  for (int64_t bins = 1; bins < (int64_t{1} << height); bins *= 2) {
    Window window = Window::plain(2);
    for (const int64_t axis : {0, 1}) {
      const int64_t size = x->dim(axis + 2).value();
      window.strides[axis] = (size + bins - 1) / bins;
      window.padBefore[axis] = window.padAfter[axis] = ((window.strides[axis] * bins) - size + 1) / 2;
    }
    const Expr level = pooled(x, layer.parameters.text("pool", "MAX"), window.strides, window);
    if (height == 1) return {level};
    levels.push_back(level.reshape({x->dim(0), -1}));
  }
  return {concat(layer.b, levels, 1)};
}

Values readLocalResponseNorm(const Layer& layer) {
  const Message& given = layer.parameters;
  const Expr x = layer.bottom();
  const int64_t size = given.integer("local_size", 5);
  if (size % 2 != 1) invalid("its size ", size, " is not odd");
  const int64_t radius = size / 2;
  const double alpha = given.real("alpha", 1);
  const double beta = given.real("beta", 0.75);
  if (given.text("norm_region") != "WITHIN_CHANNEL")
    return {x.apply(LocalResponseNorm{1, radius, radius, given.real("k", 1), alpha / static_cast<double>(size), beta})};
  const Expr energy = pooled(x * x, "AVE", {size, size}, {{1, 1}, {1, 1}, {radius, radius}, {radius, radius}});
  return {x * (energy * alpha + 1).binary(Binary::Pow, -beta)};
}

}  // namespace

std::vector<LayerType> visionLayers() {
  return {{"Convolution", "convolution_param", readConvolution},
          {"Deconvolution", "convolution_param", readDeconvolution},
          {"InnerProduct", "inner_product_param", readInnerProduct},
          {"LRN", "lrn_param", readLocalResponseNorm},
          {"Pooling", "pooling_param", readPooling},
          {"SPP", "spp_param", readPyramid}};
}

}  // namespace ferry::caffe
