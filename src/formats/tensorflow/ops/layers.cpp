// Convolutions, pools, products and norms. Filters are [kernel..., in / groups, out].
#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/words.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/convolution.h"
#include "ops/einsum.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/resampling.h"

namespace ferry::tensorflow {
namespace {

Layout layoutIn(const Call& c) {
  const std::string format = c.attributes.string("data_format", "NHWC");
  if (hasWord("NHWC NDHWC CHANNELS_LAST", format)) return Layout::ChannelsLast;
  if (hasWord("NCHW NCDHW CHANNELS_FIRST", format)) return Layout::ChannelsFirst;
  unsupported("its data format is ", format);
}

// From a list with an entry for every axis, of which the batch's and the channels' must be `neutral`.
Ints spatialEntries(const Call& c, const Ints& all, int64_t rank, int64_t neutral = 1) {
  if (rank < 3 || std::ssize(all) != rank) invalid("the list ", all, " does not suit an input of ", rank, " axes");
  if (all[0] != neutral || all[channelAxis(layoutIn(c), rank)] != neutral)
    unsupported("its window moves along the batch or the channels");
  return permuted(all, spatialAxes(layoutIn(c), rank));
}

Window windowIn(const Call& c, int64_t rank, const Ints& strides) {
  const Ints spatialStrides = spatialEntries(c, strides, rank);
  Window window = Window::plain(rank - 2);
  window.strides = spatialStrides;
  window.dilations = spatialEntries(c, c.attributes.ints("dilations", Ints(rank, 1)), rank);
  const std::string padding = c.attributes.string("padding");
  if (!hasWord("SAME VALID EXPLICIT", padding)) invalid("its padding is \"", padding, "\"");
  window.same = padding == "SAME";
  if (padding != "EXPLICIT") return window;
  Ints before;
  Ints after;
  for (const int64_t amount : c.attributes.ints("explicit_paddings"))
    (before.size() == after.size() ? before : after).push_back(amount);
  window.padBefore = spatialEntries(c, before, rank, 0);
  window.padAfter = spatialEntries(c, after, rank, 0);
  return window;
}

Window windowIn(const Call& c, int64_t rank) { return windowIn(c, rank, c.attributes.ints("strides")); }

Expr alongChannels(const Call& c, const Expr& vector, const Expr& x) {
  const Layout layout = layoutIn(c);
  return layout == Layout::ChannelsLast ? vector : vector.alongAxis(channelAxis(layout, x->rank()), x->rank());
}

// The scale and shift of a batch norm whose parameters start at input `first`.
Expr batchNormalized(const Call& c, const Expr& x, size_t first) {
  const Expr factor = c[first] * (c[first + 3] + c.attributes.real("epsilon", 1e-4)).unary(Unary::Rsqrt);
  const Expr shift = c[first + 1] - c[first + 2] * factor;
  return x * alongChannels(c, factor.cast(x->dtype()), x) + alongChannels(c, shift.cast(x->dtype()), x);
}

// Graph optimisers list the ops that they have folded into a node. Their operands follow the node's own two.
Expr withFusedOps(const Call& c, Expr x) {
  size_t next = 2;
  for (const std::string& op : c.attributes.strings("fused_ops")) {
    if (op == "BiasAdd") {
      x = x + alongChannels(c, c[next++], x);
    } else if (op == "FusedBatchNorm") {
      x = batchNormalized(c, x, std::exchange(next, next + 4));
    } else if (op == "LeakyRelu") {
      x = x.apply(LeakyRelu{c.attributes.real("leakyrelu_alpha", 0.2)});
    } else if (op == "GeluExact" || op == "GeluApproximate") {
      x = x.unary(op == "GeluExact" ? Unary::Gelu : Unary::GeluTanh);
    } else if (hasWord("Relu Relu6 Elu Sigmoid Tanh Prelu Add", op)) {
      const Values operands = op == "Prelu" || op == "Add" ? Values{x, c[next++]} : Values{x};
      x = {c.b, findOp(op)->translate({c.b, c.step, c.attributes, operands, findOp(op)->variant}).values[0]};
    } else if (op != "NoOp") {
      unsupported("we do not know the op ", op, " that is fused into it");
    }
  }
  return x;
}

Expr convolved(const Call& c, const Expr& filter, int64_t groups) {
  const int64_t rank = filter->rank();
  const Conv op{layoutIn(c), windowIn(c, rank), groups};
  return withFusedOps(c, c[0].apply(op, {filter.transpose(movingAxis(rank, rank - 1, 0))}));
}

Outputs convolution(const Call& c) {
  const int64_t perGroup = std::max<int64_t>(c[1]->dim(-2).value(), 1);
  const Dim channels = c[0]->dim(channelAxis(layoutIn(c), c[0]->rank()));
  return convolved(c, c[1], channels.valueOr(perGroup) / perGroup);
}

// The filter is [kernel..., in, multiplier].
Outputs depthwise(const Call& c) {
  const Shape shape = joined(part(c[1]->shape(), 0, c[1]->rank() - 2), {1, c[1]->dim(-2) * c[1]->dim(-1)});
  return convolved(c, c[1].reshape(shape), c[1]->dim(-2).value());
}

// (result's shape, the forward convolution's filter, x)
Outputs transposedConvolution(const Call& c) {
  const Expr x = c[2];
  const int64_t rank = x->rank();
  const Layout layout = layoutIn(c);
  const Window forward = windowIn(c, rank);
  const Shape kernel = part(c[1]->shape(), 0, rank - 2);
  forward.check(fixedSizes(kernel));
  Shape wanted = c.extents(0);
  if (std::ssize(wanted) == rank - 2) wanted = imageShape(layout, x->dim(0), c[1]->dim(-2), wanted);
  if (std::ssize(wanted) != rank) invalid("the shape ", wanted, " does not suit ", x->type());

  const int64_t perGroup = std::max<int64_t>(c[1]->dim(-2).value(), 1);
  ConvTranspose op{layout, forward, wanted[channelAxis(layout, rank)].valueOr(perGroup) / perGroup};
  op.window.same = false;
  Ints order = movingAxis(rank + 1, rank - 2, 0);
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  const Expr byGroup = c[1].reshape(joined(kernel, {perGroup, op.groups, -1})).transpose(order);
  const Expr weights = byGroup.reshape(joined({op.groups * perGroup}, joined(kernel, {-1})));
  if (c.step.op.starts_with("Depthwise")) op.groups = perGroup;

  // What cannot be cut by the op's own padding, because it varies with the sizes, is cut afterwards.
  Shape before(rank);
  Shape after(rank);
  const Ints axes = spatialAxes(layout, rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim whole = (x->dim(axes[i]) - 1) * forward.strides[i] + forward.reach(i, kernel[i].value());
    const Dim excess = whole - wanted[axes[i]];
    const Dim front = forward.same ? floorDiv(max(excess, 0), 2) : forward.padBefore[i];
    op.window.padBefore[i] = front.valueOr(0);
    op.window.padAfter[i] = (excess - front).valueOr(0);
    before[axes[i]] = op.window.padBefore[i] - front;
    after[axes[i]] = op.window.padAfter[i] - (excess - front);
  }
  return x.apply(op, {weights}).pad(before, after);
}

Outputs pool(const Call& c) {
  const int64_t rank = c[0]->rank();
  const bool hasOperands = c.count() > 1;
  const Ints kernel = spatialEntries(c, hasOperands ? c.ints(1) : c.attributes.ints("ksize"), rank);
  const Window window = hasOperands ? windowIn(c, rank, c.ints(2)) : windowIn(c, rank);
  return c[0].apply(Pool{static_cast<Pool::Kind>(c.variant), layoutIn(c), kernel, window});
}

Outputs matMul(const Call& c) {
  const Attributes& a = c.attributes;
  const DType dtype = a.dtype("Tout", c[0]->dtype());
  const MatMul op{a.flag("transpose_a") || a.flag("adj_x"), a.flag("transpose_b") || a.flag("adj_y")};
  return withFusedOps(c, c[0].cast(dtype).apply(op, {c[1].cast(dtype)}));
}

// In training mode it takes the statistics of its input, which is also how Keras spells a layer norm.
Outputs batchNorm(const Call& c) {
  const Expr x = c[0];
  if (!c.attributes.flag("is_training", true)) return Values{batchNormalized(c, x, 1), c[3], c[4]};
  Ints axes = sequence(0, x->rank());
  std::erase(axes, channelAxis(layoutIn(c), x->rank()));
  std::erase_if(axes, [&](int64_t axis) { return x->dim(axis) == 1 && axis != axes.back(); });
  const Expr standard = x.apply(Normalize{Normalize::Standard, axes, c.attributes.real("epsilon", 1e-4)});
  return standard * alongChannels(c, c[1].cast(x->dtype()), x) + alongChannels(c, c[2].cast(x->dtype()), x);
}

// (x, mean, variance, beta, gamma)
Outputs oldBatchNorm(const Call& c) {
  const Expr spread = (c[2] + c.attributes.real("variance_epsilon")).unary(Unary::Rsqrt);
  const Expr factor = c.attributes.flag("scale_after_normalization") ? spread * c[4] : spread;
  return c[0] * factor + (c[3] - c[1] * factor);
}

Outputs localResponseNorm(const Call& c) {
  const Attributes& a = c.attributes;
  const int64_t radius = a.integer("depth_radius", 5);
  return c[0].apply(LocalResponseNorm{3, radius, radius, a.real("bias", 1), a.real("alpha", 1), a.real("beta", 0.5)});
}

Outputs softmax(const Call& c) { return c[0].apply(Softmax{resolveAxis(-1, c[0]->rank()), c.variant != 0}); }

template <class Op>
Outputs rearranged(const Call& c) {
  return c[0].apply(Op{layoutIn(c), c.attributes.integer("block_size")});
}

constexpr OpRow rows[] = {
    {"Conv2D Conv3D _FusedConv2D _FusedConv3D", convolution},
    {"DepthwiseConv2dNative FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative", depthwise},
    {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", transposedConvolution},
    {"MaxPool MaxPoolV2 MaxPool3D", pool, Pool::Max},
    {"AvgPool AvgPool3D", pool, Pool::Average},
    {"MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 _FusedMatMul", matMul},
    {"Einsum", [](const Call& c) -> Outputs { return c.b.add(Einsum{c.attributes.string("equation")}, c.inputs); }},
    {"BiasAdd BiasAddV1", [](const Call& c) -> Outputs { return c[0] + alongChannels(c, c[1], c[0]); }},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batchNorm, 0,
     "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
    {"BatchNormWithGlobalNormalization", oldBatchNorm},
    {"LRN", localResponseNorm},
    {"Softmax", softmax, 0},
    {"LogSoftmax", softmax, 1},
    {"DepthToSpace", rearranged<DepthToSpace>},
    {"SpaceToDepth", rearranged<SpaceToDepth>},
};

}  // namespace

OpRows layerRows() { return rows; }

}  // namespace ferry::tensorflow
