// Lowerings of Conv and ConvTranspose. Those that pools share are in windows.cpp, and those of the bias in biases.cpp.
#include "ops/convolution.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/core_ops.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/resampling.h"
#include "rewrite/analysis/wasteful_convolutions.h"
#include "rewrite/axes/spatial.h"
#include "rewrite/lowering.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

constexpr int64_t mostSplitGroups = 2048;
// With more groups, one grouped Conv over a spread-out input is faster than a ConvTranspose for each.
constexpr int64_t mostTransposedGroups = 4;
constexpr int64_t mostDepthTaps = 256;

int64_t groupsOf(const Node& node) {
  return node.is<Conv>() ? node.as<Conv>()->groups : node.as<ConvTranspose>()->groups;
}

Op withGroups(const Op& op, int64_t groups) {
  return op.edited([&](const Field& field) {
    if (field.name == "groups") field.as<int64_t>() = groups;
  });
}

Clamp activationIn(const Node& node) { return activationOf(node.op()).value_or(Clamp()); }

Values padExplicitly(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  if (!parts.window.isPadded()) return {};
  parts.padExplicitly();
  return {parts.add()};
}

// A kernel of one tap sees only the elements that its strides land on.
Values strideBySlicing(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  if (!parts.window.isStrided() || !allEqual(parts.kernel, 1)) return {};
  parts.padExplicitly();
  for (size_t axis = 0; axis < parts.kernel.size(); ++axis) {
    parts.x = parts.tap(axis, 0);
    parts.window.strides[axis] = 1;
  }
  return {parts.add()};
}

// A depthwise convolution with several results for each channel is a plain one of repeated channels.
Values repeatChannels(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  const int64_t groups = groupsOf(node);
  const int64_t outputs = node.input(1)->dim(0).value();
  if (node.input(1)->dim(-1) != 1 || groups == 1 || outputs == groups) return {};
  parts.x = parts.x.apply(Gather{parts.channels()}, {iota(b, outputs) / (outputs / groups)});
  parts.op = withGroups(parts.op, outputs);
  return {parts.add()};
}

// One convolution for each run of so many groups.
Values convolveInParts(Builder& b, const Node& node, const Ints& counts) {
  const Windowed whole(b, node);
  const Dim outputs = floorDiv(node.input(1)->dim(0), groupsOf(node));
  Shape channels;
  for (const int64_t count : counts) channels.push_back(node.input(1)->dim(-1) * count);
  const Values inputs = b.addAll(Split{whole.channels(), channels}, {whole.x});
  Values results;
  int64_t first = 0;
  for (const int64_t count : counts) {
    Windowed parts = whole;
    parts.op = withGroups(whole.op, count);
    parts.x = {b, inputs[results.size()]};
    for (Value*& operand : parts.others) operand = Expr(b, operand).narrow(0, outputs * first, outputs * count);
    results.push_back(parts.add());
    first += count;
  }
  return {concat(b, results, whole.channels())};
}

Values splitGroups(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const int64_t groups = groupsOf(node);
  return groups == 1 || groups > mostSplitGroups ? Values() : convolveInParts(b, node, Ints(groups, 1));
}

// For a kernel that takes only so many channels.
Values halveGroups(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const int64_t groups = groupsOf(node);
  return groups > mostSplitGroups ? convolveInParts(b, node, {groups / 2, groups - (groups / 2)}) : Values();
}

Values splitFewGroups(Builder& b, const Node& node, const Refusal& refusal) {
  const bool isStrided = node.as<ConvTranspose>()->window.isStrided();
  return isStrided && groupsOf(node) <= mostTransposedGroups ? splitGroups(b, node, refusal) : Values();
}

// Lengthens or shortens each of the equal groups along an axis, with zeros at its end.
Expr withGroupsOfSize(const Expr& x, int64_t axis, int64_t groups, int64_t size) {
  const int64_t oldSize = x->dim(axis).value() / groups;
  const auto with = [&](const Shape& sizes) {
    return joined(joined(part(x->shape(), 0, axis), sizes), part(x->shape(), axis + 1, x->rank()));
  };
  const Expr apart = groups > 1 ? x.reshape(with({groups, oldSize})) : x;
  const Shape none(apart->rank(), 0);
  Shape after = none;
  after[groups > 1 ? axis + 1 : axis] = size - oldSize;
  return apart.pad(none, after).reshape(with({groups * size}));
}

Values fillFilterBlock(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  const int64_t groups = groupsOf(node);
  const int64_t filters = node.input(1)->dim(0).value() / groups;
  const int64_t filled = (filters + filterBlock - 1) / filterBlock * filterBlock;
  if (filled == filters || (groups > 1 && node.input(1)->dim(-1) == 1 && filters == 1)) return {};
  for (Value*& operand : parts.others) operand = withGroupsOfSize({b, operand}, 0, groups, filled);
  return {withGroupsOfSize(parts.add(), parts.channels(), groups, filters)};
}

Expr withZerosBetween(Expr weights, const Ints& dilations) {
  for (int64_t axis = 1; axis <= std::ssize(dilations); ++axis) {
    const int64_t step = dilations[axis - 1];
    weights = spreadOut(weights, axis, step).narrow(axis, 0, (weights->dim(axis) - 1) * step + 1);
  }
  return weights;
}

// The stored integers are spread out as if they had one scale, since padding them needs only the zero point.
Value* withZerosBetween(Builder& b, const Constant& weights, const Ints& dilations) {
  const Quantization& quantization = *weights.element().quantization;
  const int64_t zero = quantization.zeroPoints[0];
  if (!allEqual(quantization.zeroPoints, zero) || quantization.axis != 0) return nullptr;
  const Constant stored = weights.relabelled({weights.dtype(), {{1}, {zero}}});
  const Constant* spread = withZerosBetween({b, b.constant(stored)}, dilations)->constant();
  return spread ? b.constant(spread->relabelled(weights.element())) : nullptr;
}

Values dilateWeights(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  if (!parts.window.isDilated()) return {};
  Value*& weights = parts.others[0];
  weights = weights->isQuantized() && weights->constant()
                ? withZerosBetween(b, *weights->constant(), parts.window.dilations)
                : withZerosBetween({b, weights}, parts.window.dilations);
  if (!weights) return {};
  std::ranges::fill(parts.window.dilations, 1);
  return {parts.add()};
}

// Turns one spatial axis of a ConvTranspose into that of a Conv: the input is spread out and the kernel mirrored.
void convolveAlong(Windowed& parts, size_t spatial) {
  Window& window = parts.window;
  const int64_t axis = parts.axisOf(spatial);
  const int64_t margin = window.reach(spatial, parts.kernel[spatial]) - 1;
  const int64_t before = margin - window.padBefore[spatial];
  const int64_t after = margin - window.padAfter[spatial] - (window.strides[spatial] - 1);
  Shape front(parts.x->rank(), 0);
  Shape back = front;
  front[axis] = std::min<int64_t>(before, 0);
  back[axis] = std::min<int64_t>(after, 0);
  parts.x = spreadOut(parts.x, axis, window.strides[spatial]).pad(front, back);
  parts.others[0] = Expr(parts.x.builder(), parts.others[0]).reverse({static_cast<int64_t>(spatial) + 1});
  window.padBefore[spatial] = std::max<int64_t>(before, 0);
  window.padAfter[spatial] = std::max<int64_t>(after, 0);
  window.strides[spatial] = 1;
}

Values asConv(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  for (size_t axis = 0; axis < parts.kernel.size(); ++axis) convolveAlong(parts, axis);
  parts.op = Conv{.groups = groupsOf(node), .activation = activationIn(node)};
  return {parts.add()};
}

Values unstridedAsConv(Builder& b, const Node& node, const Refusal& refusal) {
  return node.as<ConvTranspose>()->window.isStrided() ? Values() : asConv(b, node, refusal);
}

// A Conv at the input's resolution gives each position within a stride channels of its own, and these are interleaved.
// Unlike asConv it multiplies no zeros.
Values convolvePhases(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  if (parts.kernel.size() != 2 || parts.window.isDilated() || !parts.window.isStrided()) return {};
  if (Values relaid = inLayout(b, node, Layout::ChannelsLast); !relaid.empty()) return relaid;
  const Window given = std::exchange(parts.window, Window::plain(2));
  const Dim down = given.strides[0];
  const Dim across = given.strides[1];
  Shape taps;
  Shape begin;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t stride = given.strides[axis];
    taps.push_back(ceilDiv(parts.kernel[axis], stride));
    const Dim extra = max(ceilDiv(-given.padBefore[axis], stride), 0);
    parts.window.padBefore[axis] = (taps[axis] - 1 + extra).value();
    parts.window.padAfter[axis] = (taps[axis] - 1 + max(ceilDiv(-given.padAfter[axis], stride), 0)).value();
    begin.push_back(extra * stride + given.padBefore[axis]);
  }
  const Dim groups = groupsOf(node);
  const Dim outputs = node.input(1)->dim(0);
  const Dim inGroup = floorDiv(outputs, groups);
  const Shape growth{taps[0] * down - parts.kernel[0], taps[1] * across - parts.kernel[1]};
  parts.others[0] = padSpatially({b, parts.others[0]}, Layout::ChannelsLast, {0, 0}, growth)
                        .reshape({groups, inGroup, taps[0], down, taps[1], across, -1})
                        .reverse({2, 4})
                        .transpose({0, 3, 5, 1, 2, 4, 6})
                        .reshape({outputs * down * across, taps[0], taps[1], -1});
  if (parts.others.size() > 1)
    parts.others[1] = Expr(b, parts.others[1]).reshape({groups, 1, -1}).broadcast({down * across, 1}).reshape({-1});
  parts.op = Conv{.groups = groups.value(), .activation = activationIn(node)};
  const Expr phases = parts.add();
  const Expr whole =
      groups == 1 && down == across
          ? phases.apply(DepthToSpace{Layout::ChannelsLast, down.value()})
          : phases.reshape({phases->dim(0) * phases->dim(1), phases->dim(2), groups, down, across, inGroup})
                .transpose({0, 3, 1, 4, 2, 5})
                .reshape({phases->dim(0), phases->dim(1) * down, phases->dim(2) * across, outputs});
  return {whole.narrow(1, begin[0], node.output()->dim(1)).narrow(2, begin[1], node.output()->dim(2))};
}

// Computes everything and cuts afterwards. Zeros around the input make room for negative padding.
Values cropAfterwards(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  if (!parts.window.isPadded()) return {};
  std::array<Shape, 2> added;
  std::array<Shape, 2> cut;
  for (size_t side = 0; side < 2; ++side) {
    Ints& padding = side == 0 ? parts.window.padBefore : parts.window.padAfter;
    for (size_t axis = 0; axis < padding.size(); ++axis) {
      const int64_t stride = parts.window.strides[axis];
      added.at(side).push_back(max(ceilDiv(-padding[axis], stride), 0));
      cut.at(side).push_back(-(added.at(side).back() * stride + std::exchange(padding[axis], 0)));
    }
  }
  parts.x = padSpatially(parts.x, parts.layout, added[0], added[1]);
  return {padSpatially(parts.add(), parts.layout, cut[0], cut[1])};
}

// Three spatial axes as two: the depth joins the batch, and each depth tap of the kernel gets its own slice of x.
// Side by side as channels they need one convolution, which is exact; with groups, each has its own and they add up.
Values flattenDepth(Builder& b, const Node& node, const Refusal& refusal) {
  if (node.input()->rank() != 5 || refusal.maxRank < 4) return {};
  if (Values relaid = inLayout(b, node, Layout::ChannelsLast); !relaid.empty()) return relaid;
  Windowed parts(b, node);
  const int64_t taps = parts.kernel[0];
  const bool isStacked = groupsOf(node) == 1 || taps == 1;
  if (taps > mostDepthTaps || (!isStacked && touchesQuantized(node))) return {};
  if (node.is<ConvTranspose>()) convolveAlong(parts, 0);

  Windowed depth = parts;
  const Shape plane = part(parts.x->shape(), 2, 5);
  depth.x = parts.x.reshape({parts.x->dim(0), parts.x->dim(1), elementCount(plane)});
  depth.dropAxis(2);
  depth.dropAxis(1);
  depth.padExplicitly();
  Values slices;
  for (int64_t tap = 0; tap < taps; ++tap)
    slices.push_back(depth.tap(0, tap).reshape(joined({parts.x->dim(0) * node.output()->dim(1)}, plane)));

  const Expr weights(b, parts.others[0]);
  parts.dropAxis(0);
  const Shape flat{weights->dim(0), weights->dim(2), weights->dim(3), -1};
  if (isStacked) {
    parts.x = concat(b, slices, 3);
    parts.others[0] = weights.transpose({0, 2, 3, 1, 4}).reshape(flat);
    return {parts.add().reshape(node.output()->shape())};
  }
  parts.op = withActivation(parts.op, {});
  std::optional<Expr> total;
  for (int64_t tap = 0; tap < taps; ++tap) {
    parts.x = {b, slices[tap]};
    parts.others[0] = weights.narrow(1, tap, 1).reshape(flat);
    total = total ? *total + parts.add() : parts.add();
    parts.others.resize(1);
  }
  return {total->clip(activationIn(node)).reshape(node.output()->shape())};
}

// [groups, positions, taps * channels of a group]
Expr patchesOf(Windowed parts, int64_t groups) {
  Builder& b = parts.x.builder();
  parts.padExplicitly();
  const Shape sizes = parts.sizes();
  const Dim channels = floorDiv(parts.x->dim(-1), groups);
  Expr x = parts.x;
  Dim positions = x->dim(0);
  Dim taps = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim count = parts.window.count(axis, sizes[axis], parts.kernel[axis]);
    const Dim rest = elementCount(part(sizes, static_cast<int64_t>(axis) + 1, std::ssize(sizes))) * channels * groups;
    const Expr indices = (iota(b, count) * parts.window.strides[axis]).unsqueeze({1}) +
                         iota(b, parts.kernel[axis]) * parts.window.dilations[axis];
    x = x.reshape({positions, taps, sizes[axis], rest})
            .apply(Gather{2}, {indices.reshape({count * parts.kernel[axis]})})
            .reshape({positions, taps, count, rest * parts.kernel[axis]})
            .transpose({0, 2, 1, 3});
    positions = positions * count;
    taps = taps * parts.kernel[axis];
  }
  return x.reshape({positions * taps, groups, channels})
      .transpose({1, 0, 2})
      .reshape({groups, positions, taps * channels});
}

// For weights that are computed.
Values asMatMul(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (weightsOf(node.input(1))) return {};
  if (Values relaid = inLayout(b, node, Layout::ChannelsLast); !relaid.empty()) return relaid;
  const int64_t groups = groupsOf(node);
  const Expr patches = patchesOf({b, node}, groups);
  const Expr weights =
      Expr(b, node.input(1)).reshape({groups, floorDiv(node.input(1)->dim(0), groups), patches->dim(2)});
  Expr y = patches.apply(MatMul{.transposeB = true}, {weights}).transpose({1, 0, 2}).reshape(node.output()->shape());
  if (node.inputs().size() > 2) y = y.binary(Binary::Add, node.input(2));
  return {y.clip(activationIn(node))};
}

}  // namespace

std::vector<Lowering> convolutionLowerings() {
  const OpKind* conv = &kindOf<Conv>;
  const OpKind* transposed = &kindOf<ConvTranspose>;
  return {
      {"flatten-depth", conv, Limit::Groups, flattenDepth, true},
      {"flatten-depth", conv, Limit::Op, flattenDepth, true},
      {"flatten-depth", conv, Limit::Quantization, flattenDepth, true, true},
      {"halve-groups", conv, Limit::Op, halveGroups, true},
      {"repeat-channels", conv, Limit::Groups, repeatChannels, true},
      {"split-groups", conv, Limit::Groups, splitGroups, true},
      {.name = "fill-filter-block",
       .op = conv,
       .limit = Limit::Attribute,
       .apply = fillFilterBlock,
       .mustSettle = true},
      {"stride-by-slicing", conv, Limit::Attribute, strideBySlicing, true, true},
      {"dilate-weights", conv, Limit::Dilation, dilateWeights, true},
      {"flatten-depth", conv, Limit::Rank, flattenDepth, true},
      {"conv-as-matmul", conv, Limit::NotConstant, asMatMul},
      {"conv-as-matmul", conv, Limit::DynamicShape, asMatMul},
      // Last, so that the rules of windows.cpp come first.
      {"pad-explicitly", conv, Limit::Any, padExplicitly, true},

      {"unstrided-as-conv", transposed, Limit::Padding, unstridedAsConv, true},
      {"crop-afterwards", transposed, Limit::Padding, cropAfterwards, true},
      {"crop-afterwards", transposed, Limit::Attribute, cropAfterwards, true},
      {"split-few-groups", transposed, Limit::Groups, splitFewGroups, true},
      {"flatten-depth", transposed, Limit::Rank, flattenDepth, true},
      {"convolve-phases", transposed, Limit::Any, convolvePhases},
      {"transposed-as-conv", transposed, Limit::Any, asConv, true},
  };
}

}  // namespace ferry
