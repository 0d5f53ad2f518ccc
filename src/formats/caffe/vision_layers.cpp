// Layers with a window or a matrix of weights.
#include <algorithm>

#include "formats/caffe/reading.h"
#include "ops/convolution.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/pooling.h"

namespace ferry::caffe {
namespace {

constexpr Layout channelsFirst = Layout::ChannelsFirst;

// From NAME_h and NAME_w, or from a list with one entry for each spatial axis or one for all.
Ints perAxis(const Reading& n, std::string_view name, std::string_view listName, int64_t fallback) {
  if (n.has(text(name, "_h")) || n.has(text(name, "_w")))
    return {n.integer(text(name, "_h"), fallback), n.integer(text(name, "_w"), fallback)};
  const Ints list = n.ints(listName);
  const size_t count = spatialSizes(channelsFirst, n[0]->shape()).size();
  return list.size() > 1 ? list : Ints(count, list.empty() ? fallback : list[0]);
}

Ints kernelSizes(const Reading& n) { return perAxis(n, "kernel", "kernel_size", 0); }

Window windowOf(const Reading& n) {
  const Ints pads = perAxis(n, "pad", "pad", 0);
  const Window window{perAxis(n, "stride", "stride", 1), perAxis(n, "dilation", "dilation", 1), pads, pads};
  window.check(kernelSizes(n));
  return window;
}

int64_t groupsOf(const Reading& n) {
  if (n.axis("axis", n[0]->rank(), 1) != 1) unsupported("its channels are not axis 1");
  const int64_t groups = n.integer("group", 1);
  if (groups < 1) invalid("it has no groups");
  return groups;
}

Values withBias(const Reading& n, Value* weights) {
  if (!n.flag("bias_term", true)) return {weights};
  return {weights, n.blob(1, {n.integer("num_output")})};
}

// One layer may apply its weights to several bottoms.
Values onEachBottom(const Reading& n, const Op& op, Value* weights) {
  const Values operands = withBias(n, weights);
  Values tops;
  for (Value* bottom : n.inputs()) tops.push_back(Expr(n.b, bottom).apply(op, operands));
  return tops;
}

Values readConvolution(const Reading& n) {
  const Conv op{channelsFirst, windowOf(n), groupsOf(n)};
  const Expr weights = n.blob(0, joined({n.integer("num_output"), -1}, shapeOf(kernelSizes(n))));
  return onEachBottom(n, op, weights.transpose(movingAxis(weights->rank(), 1, weights->rank() - 1)));
}

// The blob is [in, out / groups, kernel...].
Values readDeconvolution(const Reading& n) {
  const ConvTranspose op{channelsFirst, windowOf(n), groupsOf(n)};
  const int64_t outputs = n.integer("num_output");
  const Shape kernel = shapeOf(kernelSizes(n));
  const Expr grouped = n.blob(0, joined({op.groups, -1, outputs / op.groups}, kernel));
  const Expr weights = grouped.transpose(movingAxis(grouped->rank(), 1, grouped->rank() - 1));
  return onEachBottom(n, op, weights.reshape(joined(joined({outputs}, kernel), {grouped->dim(1)})));
}

Expr readInnerProduct(const Reading& n) {
  const int64_t outputs = n.integer("num_output");
  const Expr weights = n.flag("transpose") ? n.blob(0, {-1, outputs}).transpose({1, 0}) : n.blob(0, {outputs, -1});
  const Expr rows = n[0].reshape(joined(part(n[0]->shape(), 0, n.axis("axis", n[0]->rank(), 1)), {weights->dim(1)}));
  return rows.apply(Dense(), withBias(n, weights));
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

Expr readPooling(const Reading& n) {
  const Expr x = n[0];
  const std::string method = n.string("pool", "MAX");
  if (n.flag("global_pooling") && method != "STOCHASTIC")
    return x.reduce(method == "MAX" ? Reduce::Max : Reduce::Mean, sequence(2, x->rank()));
  const bool roundsUp = n.string("round_mode") != "FLOOR" && n.flag("ceil_mode", true);
  if (roundsUp && mayEndOutside(x->shape(), kernelSizes(n), windowOf(n)))
    unsupported("its last window can lie outside the image, where Caffe gives no meaningful number");
  return pooled(x, method, kernelSizes(n), windowOf(n), roundsUp);
}

Expr readPyramid(const Reading& n) {
  const Expr x = n[0];
  const int64_t height = n.integer("pyramid_height");
  if (height < 1 || height > 16) invalid("its pyramid has ", height, " levels");
  Values levels;
  for (int64_t bins = 1; bins < (int64_t{1} << height); bins *= 2) {
    Window window = Window::plain(2);
    for (const int64_t axis : {0, 1}) {
      const int64_t size = x->dim(axis + 2).value();
      window.strides[axis] = (size + bins - 1) / bins;
      window.padBefore[axis] = window.padAfter[axis] = ((window.strides[axis] * bins) - size + 1) / 2;
    }
    const Expr level = pooled(x, n.string("pool", "MAX"), window.strides, window);
    if (height == 1) return level;
    levels.push_back(level.reshape({x->dim(0), -1}));
  }
  return concat(n.b, levels, 1);
}

Expr readLocalResponseNorm(const Reading& n) {
  const Expr x = n[0];
  const int64_t size = n.integer("local_size", 5);
  if (size % 2 != 1) invalid("its size ", size, " is not odd");
  const int64_t radius = size / 2;
  const double alpha = n.real("alpha", 1);
  const double beta = n.real("beta", 0.75);
  if (n.string("norm_region") != "WITHIN_CHANNEL")
    return x.apply(LocalResponseNorm{1, radius, radius, n.real("k", 1), alpha / static_cast<double>(size), beta});
  const Expr energy = pooled(x * x, "AVE", {size, size}, {{1, 1}, {1, 1}, {radius, radius}, {radius, radius}});
  return x * (energy * alpha + 1).binary(Binary::Pow, -beta);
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
