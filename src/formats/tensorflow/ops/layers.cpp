// Convolutions, pools, products and norms. Filters are [kernel..., in / groups, out].
#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/words.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/convolution.h"
#include "ops/einsum.h"
#include "ops/formulas/indices.h"
#include "ops/formulas/pool_positions.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/resampling.h"

namespace ferry::tensorflow {
namespace {

Layout layoutIn(const Reading& n) {
  const std::string format = n.string("data_format", "NHWC");
  if (hasWord("NHWC NDHWC CHANNELS_LAST", format)) return Layout::ChannelsLast;
  if (hasWord("NCHW NCDHW CHANNELS_FIRST", format)) return Layout::ChannelsFirst;
  unsupported("its data format is ", format);
}

// From a list with an entry for every axis, of which the batch's and the channels' must be `neutral`.
Ints spatialEntries(const Reading& n, const Ints& all, int64_t rank, int64_t neutral = 1) {
  if (rank < 3 || std::ssize(all) != rank) invalid("the list ", all, " does not suit an input of ", rank, " axes");
  if (all[0] != neutral || all[channelAxis(layoutIn(n), rank)] != neutral)
    unsupported("its window moves along the batch or the channels");
  return permuted(all, spatialAxes(layoutIn(n), rank));
}

Window windowIn(const Reading& n, int64_t rank, const Ints& strides) {
  const Ints spatialStrides = spatialEntries(n, strides, rank);
  Window window = Window::plain(rank - 2);
  window.strides = spatialStrides;
  window.dilations = spatialEntries(n, n.ints("dilations", Ints(rank, 1)), rank);
  const std::string padding = n.string("padding");
  if (!hasWord("SAME VALID EXPLICIT", padding)) invalid("its padding is \"", padding, "\"");
  window.same = padding == "SAME";
  if (padding != "EXPLICIT") return window;
  Ints before;
  Ints after;
  for (const int64_t amount : n.ints("explicit_paddings"))
    (before.size() == after.size() ? before : after).push_back(amount);
  window.padBefore = spatialEntries(n, before, rank, 0);
  window.padAfter = spatialEntries(n, after, rank, 0);
  return window;
}

Window windowIn(const Reading& n, int64_t rank) { return windowIn(n, rank, n.ints("strides")); }

Expr alongChannels(const Reading& n, const Expr& vector, const Expr& x) {
  const Layout layout = layoutIn(n);
  return layout == Layout::ChannelsLast ? vector : vector.alongAxis(channelAxis(layout, x->rank()), x->rank());
}

// The scale and shift of a batch norm whose parameters start at input `first`.
Expr batchNormalized(const Reading& n, const Expr& x, size_t first) {
  const Expr factor = n[first] * (n[first + 3] + n.real("epsilon", 1e-4)).unary(Unary::Rsqrt);
  const Expr shift = n[first + 1] - n[first + 2] * factor;
  return x * alongChannels(n, factor.cast(x->dtype()), x) + alongChannels(n, shift.cast(x->dtype()), x);
}

// Graph optimisers list the ops that they have folded into a node. Their operands follow the node's own two.
Expr withFusedOps(const Reading& n, Expr x) {
  size_t next = 2;
  for (const std::string& op : n.strings("fused_ops")) {
    if (op == "BiasAdd") {
      x = x + alongChannels(n, n[next++], x);
    } else if (op == "FusedBatchNorm") {
      x = batchNormalized(n, x, next);
      next += 4;
    } else if (op == "LeakyRelu") {
      x = x.apply(LeakyRelu{n.real("leakyrelu_alpha", 0.2)});
    } else if (op == "GeluExact" || op == "GeluApproximate") {
      x = x.unary(op == "GeluExact" ? Unary::Gelu : Unary::GeluTanh);
    } else if (hasWord("Relu Relu6 Elu Sigmoid Tanh Prelu Add", op)) {
      const Values operands = op == "Prelu" || op == "Add" ? Values{x, n[next++]} : Values{x};
      const OpRow& row = *findOp(op);
      x = {n.b, respell(row.read, n.with(operands, row.variant))[0]};
    } else if (op != "NoOp") {
      unsupported("we do not know the op ", op, " that is fused into it");
    }
  }
  return x;
}

Expr convolved(const Reading& n, const Expr& filter, int64_t groups) {
  const int64_t rank = filter->rank();
  if (n.string("filter_format", "HWIO") != "HWIO") unsupported("its filter format is ", n.string("filter_format"));
  const Conv op{layoutIn(n), windowIn(n, rank), groups};
  return withFusedOps(n, n[0].apply(op, {filter.transpose(movingAxis(rank, rank - 1, 0))}));
}

Expr convolution(const Reading& n) {
  const int64_t perGroup = std::max<int64_t>(n[1]->dim(-2).value(), 1);
  const Dim channels = n[0]->dim(channelAxis(layoutIn(n), n[0]->rank()));
  return convolved(n, n[1], channels.valueOr(perGroup) / perGroup);
}

// The filter is [kernel..., in, multiplier].
Expr depthwise(const Reading& n) {
  const Shape shape = joined(part(n[1]->shape(), 0, n[1]->rank() - 2), {1, n[1]->dim(-2) * n[1]->dim(-1)});
  return convolved(n, n[1].reshape(shape), n[1]->dim(-2).value());
}

// (result's shape, the forward convolution's filter, x)
Expr transposedConvolution(const Reading& n) {
  const Expr x = n[2];
  const int64_t rank = x->rank();
  const Layout layout = layoutIn(n);
  const Window forward = windowIn(n, rank);
  const Shape kernel = part(n[1]->shape(), 0, rank - 2);
  forward.check(fixedSizes(kernel));
  Shape wanted = n.extents(0);
  if (std::ssize(wanted) == rank - 2) wanted = imageShape(layout, x->dim(0), n[1]->dim(-2), wanted);
  if (std::ssize(wanted) != rank) invalid("the shape ", wanted, " does not suit ", x->type());

  const int64_t perGroup = std::max<int64_t>(n[1]->dim(-2).value(), 1);
  ConvTranspose op{layout, forward, wanted[channelAxis(layout, rank)].valueOr(perGroup) / perGroup};
  op.window.same = false;
  Ints order = movingAxis(rank + 1, rank - 2, 0);
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  const Expr byGroup = n[1].reshape(joined(kernel, {perGroup, op.groups, -1})).transpose(order);
  const Expr weights = byGroup.reshape(joined({op.groups * perGroup}, joined(kernel, {-1})));
  if (n.step.op.starts_with("Depthwise")) op.groups = perGroup;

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

Pool poolIn(const Reading& n) {
  const int64_t rank = n[0]->rank();
  const Ints kernel = spatialEntries(n, n.ints({"ksize", 1}), rank);
  return {n.variant<Pool::Kind>(), layoutIn(n), kernel, windowIn(n, rank, n.ints({"strides", 2}))};
}

Expr pool(const Reading& n) { return n[0].apply(poolIn(n)); }

// The indices count within one flattened image, or within the whole batch.
Values poolWithIndices(const Reading& n) {
  const Expr x = n[0];
  const Expr maxima = pool(n);
  const Expr pixels = positionsOfMaxima(x.transpose({0, 3, 1, 2}), poolIn(n)).transpose({0, 2, 3, 1});
  const Dim imageSize = n.flag("include_batch_in_index") ? elementCount(part(x->shape(), 1, x->rank())) : 0;
  const Expr indices = withOwnOffsets(pixels * sizeScalar(n.b, x->dim(3), DType::Int32), {imageSize, 0, 0, 1});
  return {maxima, indices.cast(n.dtype("Targmax", DType::Int64))};
}

Expr matMul(const Reading& n) {
  const DType dtype = n.dtype("Tout", n[0]->dtype());
  const MatMul op{n.flag("transpose_a") || n.flag("adj_x"), n.flag("transpose_b") || n.flag("adj_y")};
  return withFusedOps(n, n[0].cast(dtype).apply(op, {n[1].cast(dtype)}));
}

// The result has the batch axes, then the free axes of the left operand, then those of the right.
Expr xlaDot(const Reading& n) {
  tf::DotDimensionNumbers axes;
  if (!axes.ParseFromString(n.string("dimension_numbers"))) invalid("its dimension_numbers are damaged");
  constexpr char free = ' ';
  std::string left(n[0]->rank(), free);
  std::string right(n[1]->rank(), free);
  std::string result;
  char next = 'a';
  const auto share = [&](const auto& leftAxes, const auto& rightAxes, bool isKept) {
    if (leftAxes.size() != rightAxes.size()) invalid("its dimension_numbers do not pair up");
    for (int i = 0; i < leftAxes.size(); ++i, ++next) {
      char& inLeft = left[resolveAxis(leftAxes[i], n[0]->rank())];
      char& inRight = right[resolveAxis(rightAxes[i], n[1]->rank())];
      if (inLeft != free || inRight != free) invalid("its dimension_numbers name an axis twice");
      inLeft = inRight = next;
      if (isKept) result += next;
    }
  };
  share(axes.lhs_batch_dimensions(), axes.rhs_batch_dimensions(), /*isKept=*/true);
  share(axes.lhs_contracting_dimensions(), axes.rhs_contracting_dimensions(), /*isKept=*/false);
  for (std::string* operand : {&left, &right})
    for (char& letter : *operand)
      if (letter == free) result += letter = next++;
  const DType dtype = n.dtype("preferred_element_type", n[0]->dtype());
  return n[0].cast(dtype).apply(Einsum{text(left, ",", right, "->", result)}, {n[1].cast(dtype)});
}

// In training mode it takes the statistics of its input, which is also how Keras spells a layer norm.
Values batchNorm(const Reading& n) {
  const Expr x = n[0];
  if (!n.flag("is_training", true)) return {batchNormalized(n, x, 1), n[3], n[4]};
  Ints axes = sequence(0, x->rank());
  std::erase(axes, channelAxis(layoutIn(n), x->rank()));
  std::erase_if(axes, [&](int64_t axis) { return x->dim(axis) == 1 && axis != axes.back(); });
  const Expr standard = x.apply(Normalize{Normalize::Standard, axes, n.real("epsilon", 1e-4)});
  return {standard * alongChannels(n, n[1].cast(x->dtype()), x) + alongChannels(n, n[2].cast(x->dtype()), x)};
}

// (x, mean, variance, beta, gamma)
Expr oldBatchNorm(const Reading& n) {
  const Expr spread = (n[2] + n.real("variance_epsilon", 0)).unary(Unary::Rsqrt);
  const Expr factor = n.flag("scale_after_normalization") ? spread * n[4] : spread;
  return n[0] * factor + (n[3] - n[1] * factor);
}

Expr localResponseNorm(const Reading& n) {
  const int64_t radius = n.integer("depth_radius", 5);
  return n[0].apply(LocalResponseNorm{3, radius, radius, n.real("bias", 1), n.real("alpha", 1), n.real("beta", 0.5)});
}

Expr softmax(const Reading& n) { return n[0].apply(Softmax{resolveAxis(-1, n[0]->rank()), n.variant<bool>()}); }

template <class Op>
Expr rearranged(const Reading& n) {
  return n[0].apply(Op{layoutIn(n), n.integer("block_size", 0)});
}

constexpr OpRow rows[] = {
    {"Conv2D Conv3D _FusedConv2D _FusedConv3D", convolution},
    {"DepthwiseConv2dNative FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative", depthwise},
    {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", transposedConvolution},
    {"MaxPool MaxPoolV2 MaxPool3D", pool, Pool::Max},
    {"MaxPoolWithArgmax", poolWithIndices, Pool::Max, "output argmax"},
    {"AvgPool AvgPool3D", pool, Pool::Average},
    {"MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 _FusedMatMul", matMul},
    {"XlaDot XlaDotV2", xlaDot},
    {"Einsum", [](const Reading& n) { return n.b.add(Einsum{n.string("equation")}, n.inputs()); }},
    {"BiasAdd BiasAddV1", [](const Reading& n) { return n[0] + alongChannels(n, n[1], n[0]); }},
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
