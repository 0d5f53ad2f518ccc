// Convolutions and pools, over as many spatial axes as their input has.
#include <algorithm>

#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/convolution.h"
#include "ops/linear.h"
#include "ops/pooling.h"

namespace ferry::keras {
namespace {

enum class Padding : uint8_t { Valid, Same, Causal };

Padding paddingOf(const Reading& n) { return n.choice<Padding>("padding", {"valid", "same", "causal"}); }
int64_t spatialRankOf(const Reading& n) { return std::ssize(spatialSizes(n.layout(), n.x()->shape())); }
Dim channelsOf(const Reading& n) { return n.x()->dim(channelAxis(n.layout(), n.x()->rank())); }
Shape kernelSizes(const Reading& n) { return shapeOf(n.perAxis("kernel_size", spatialRankOf(n))); }

Expr withBias(const Reading& n, const Expr& y) {
  if (!n.hasWeight("bias")) return activated(n, y);
  const Dim channels = y->dim(channelAxis(n.layout(), y->rank()));
  return activated(n, y + alongChannels(n, n.weight("bias", {channels}), y->rank()));
}

Expr convolution(const Reading& n) {
  const int64_t groups = n.integer("groups", 1);
  if (groups < 1) invalid("it has ", groups, " groups");
  const Expr kernel =
      n.weight("kernel", joined(kernelSizes(n), {floorDiv(channelsOf(n), groups), n.integer("filters")}));
  return withBias(n, convolved(n.floats(), kernel, n.layout(), windowOf(n, spatialRankOf(n)), groups));
}

Expr channelByChannel(const Reading& n) {
  n.attributes.excuse("groups");
  const Shape sizes = kernelSizes(n);
  const Expr kernel = n.weight("depthwise_kernel", joined(sizes, {channelsOf(n), n.integer("depth_multiplier", 1)}));
  const Expr grouped = kernel.reshape(joined(sizes, {1, kernel->dim(-2) * kernel->dim(-1)}));
  return convolved(n.floats(), grouped, n.layout(), windowOf(n, spatialRankOf(n)), kernel->dim(-2).value());
}

Expr depthwise(const Reading& n) { return withBias(n, channelByChannel(n)); }

Expr separable(const Reading& n) {
  const Expr y = channelByChannel(n);
  const Dim channels = y->dim(channelAxis(n.layout(), y->rank()));
  const Expr kernel = n.weight("pointwise_kernel", joined(Shape(y->rank() - 2, 1), {channels, n.integer("filters")}));
  return withBias(n, convolved(y, kernel, n.layout(), Window::plain(y->rank() - 2)));
}

// Keras works out the result's sizes, and leaves the rest to TensorFlow.
Expr transposed(const Reading& n) {
  if (n.integer("groups", 1) != 1 || paddingOf(n) == Padding::Causal) unsupported("it has groups or causal padding");
  const Expr x = n.floats();
  const Layout layout = n.layout();
  const Window window = windowOf(n, spatialRankOf(n));
  const Ints kernelSize = fixedSizes(kernelSizes(n));
  const Expr kernel = n.weight("kernel", joined(kernelSizes(n), {n.integer("filters"), channelsOf(n)}));
  const Ints extra = n.has("output_padding") ? n.perAxis("output_padding", spatialRankOf(n)) : Ints();
  Shape sizes = spatialSizes(layout, x->shape());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t stride = window.strides[i];
    const int64_t reach = window.reach(i, kernelSize[i]);
    const int64_t last =
        extra.empty() ? std::max(stride, window.same ? 0 : reach) : (window.same ? reach % 2 : reach) + extra[i];
    sizes[i] = (sizes[i] - 1) * stride + last;
  }
  NodeAttributes given = withText({}, "padding", window.same ? "SAME" : "VALID");
  given = withText(given, "data_format", layout == Layout::ChannelsLast ? "NHWC" : "NCHW");
  given.add("strides").integers = fixedSizes(imageShape(layout, 1, 1, shapeOf(window.strides)));
  given.add("dilations").integers = fixedSizes(imageShape(layout, 1, 1, shapeOf(window.dilations)));
  return withBias(n, n.tensorflow("Conv2DBackpropInput", {n.b, n.b.sizes(sizes)}, {kernel, x}, given));
}

// Each position has a kernel of its own: [positions, kernel elements * channels, filters].
Expr locallyConnected(const Reading& n) {
  if (n.integer("implementation", 1) != 1 || n.layout() != Layout::ChannelsLast || paddingOf(n) != Padding::Valid)
    unsupported("we convert it only with implementation=1 and its channels last");
  const int64_t count = spatialRankOf(n);
  if (count > 2) invalid("its input has ", count, " spatial axes");
  const auto asImage = [&](const Ints& values) { return joined(joined(Ints(3 - count, 1), values), Ints{1}); };
  NodeAttributes given = withText({}, "padding", "VALID");
  given.add("ksizes").integers = asImage(n.perAxis("kernel_size", count));
  given.add("strides").integers = asImage(n.perAxis("strides", count));
  given.add("rates").integers = Ints(4, 1);
  const Expr patches = n.tensorflow("ExtractImagePatches", n.floats().unsqueeze(sequence(1, 3 - count)), {}, given);
  const Dim positions = patches->dim(1) * patches->dim(2);
  const Dim filters = n.extent("filters");
  const Expr rows = patches.reshape({patches->dim(0), positions, patches->dim(3)}).transpose({1, 0, 2});
  const Expr products = rows.apply(MatMul(), {n.weight("kernel", {positions, patches->dim(3), filters})});
  const Shape sample = joined(part(patches->shape(), 3 - count, 3), {filters});
  const Expr y = products.transpose({1, 0, 2}).reshape(joined({patches->dim(0)}, sample));
  return activated(n, n.hasWeight("bias") ? y + n.weight("bias", sample) : y);
}

Expr pool(const Reading& n) {
  const Ints kernel = n.perAxis("pool_size", spatialRankOf(n));
  Window window = Window::plain(std::ssize(kernel));
  window.strides = n.perAxis("strides", std::ssize(kernel), kernel);
  window.same = paddingOf(n) == Padding::Same;
  if (window.same && n.version.isTheano) unsupported("it was trained with Theano, which pads otherwise");
  return n.floats().apply(Pool{n.variant<Pool::Kind>(), n.layout(), kernel, window});
}

// Keras's backends differ on windows of uneven size.
Expr adaptivePool(const Reading& n) {
  const Shape sizes = spatialSizes(n.layout(), n.x()->shape());
  const Ints wanted = n.perAxis("output_size", std::ssize(sizes));
  Pool op{n.variant<Pool::Kind>(), n.layout(), {}, Window::plain(std::ssize(sizes))};
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (wanted[i] == 0 || sizes[i].value() % wanted[i] != 0)
      unsupported("its output_size ", wanted, " does not divide its input's ", sizes);
    op.kernel.push_back(sizes[i].value() / wanted[i]);
  }
  op.window.strides = op.kernel;
  return n.floats().apply(op);
}

Expr globalPool(const Reading& n) {
  return n.floats().reduce(n.variant<Reduce::Kind>(), spatialAxes(n.layout(), spatialRankOf(n) + 2),
                           n.flag("keepdims"));
}

Expr averageOverSteps(const Reading& n) {
  if (!n.mask() || n.version.family == Version::Family::JavaScript) return globalPool(n);
  const Expr x = n.floats();
  const Ints steps = spatialAxes(n.layout(), 3);
  const Expr counts = Expr(n.b, n.mask()).cast(x->dtype()).unsqueeze({channelAxis(n.layout(), 3)});
  return (x * counts).reduce(Reduce::Sum, steps, n.flag("keepdims")) /
         counts.reduce(Reduce::Sum, steps, n.flag("keepdims"));
}

constexpr WeightRow plainWeights[] = {{"kernel"}, {"bias", usesBias}};
constexpr WeightRow depthwiseWeights[] = {{"depthwise_kernel"}, {"bias", usesBias}};
constexpr WeightRow separableWeights[] = {{"depthwise_kernel"}, {"pointwise_kernel"}, {"bias", usesBias}};

constexpr Row rows[] = {
    {.names = "Conv1D Conv2D Conv3D", .read = convolution, .weights = plainWeights},
    {.names = "DepthwiseConv1D DepthwiseConv2D", .read = depthwise, .weights = depthwiseWeights},
    {.names = "SeparableConv1D SeparableConv2D", .read = separable, .weights = separableWeights},
    {.names = "Conv1DTranspose Conv2DTranspose Conv3DTranspose", .read = transposed, .weights = plainWeights},
    {.names = "LocallyConnected1D LocallyConnected2D", .read = locallyConnected, .weights = plainWeights},
    {"MaxPooling1D MaxPooling2D MaxPooling3D ops.MaxPool", pool, Pool::Max},
    {"AveragePooling1D AveragePooling2D AveragePooling3D ops.AveragePool", pool, Pool::Average},
    {"AdaptiveMaxPooling1D AdaptiveMaxPooling2D AdaptiveMaxPooling3D", adaptivePool, Pool::Max},
    {"AdaptiveAveragePooling1D AdaptiveAveragePooling2D AdaptiveAveragePooling3D", adaptivePool, Pool::Average},
    {"GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D", globalPool, Reduce::Max},
    {"GlobalAveragePooling2D GlobalAveragePooling3D", globalPool, Reduce::Mean},
    {.names = "GlobalAveragePooling1D",
     .read = averageOverSteps,
     .variant = Reduce::Mean,
     .parameters = "mask",
     .readsMasks = true},
};

}  // namespace

Window windowOf(const Reading& n, int64_t spatialRank) {
  if (n.version.isTheano)
    unsupported("it was trained with Theano, which flips kernels; load it with TensorFlow's Keras and save it again");
  Window window = Window::plain(spatialRank);
  const Ints kernel = n.perAxis("kernel_size", spatialRank);
  window.strides = n.perAxis("strides", spatialRank, {1});
  window.dilations = n.perAxis("dilation_rate", spatialRank, {1});
  window.check(kernel);
  window.same = paddingOf(n) == Padding::Same;
  if (paddingOf(n) == Padding::Causal) window.padBefore[0] = window.reach(0, kernel[0]) - 1;
  return window;
}

Expr convolved(const Expr& x, const Expr& kernel, Layout layout, const Window& window, int64_t groups) {
  return x.apply(Conv{layout, window, groups}, {kernel.transpose(movingAxis(kernel->rank(), kernel->rank() - 1, 0))});
}

Expr alongChannels(const Reading& n, const Expr& vector, int64_t rank) {
  return n.layout() == Layout::ChannelsLast ? vector : vector.alongAxis(1, rank);
}

Rows convolutionRows() { return rows; }

}  // namespace ferry::keras
