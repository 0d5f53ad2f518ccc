// The quirks of convolutions and pools.
#include <algorithm>
#include <array>

#include "formats/mindspore/write/runtimes.h"
#include "ir/core_ops.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "rewrite/analysis/loops.h"
#include "rewrite/analysis/wasteful_convolutions.h"

namespace ferry::mindspore {
namespace {

bool mayCoverOnlyPadding(const Call& call) {
  const auto* pool = call.spells<Pool>();
  const auto* conv = call.spells<Conv>();
  if (!pool && !conv) return false;
  const Window& window = pool ? pool->window : conv->window;
  const Ints kernel = pool ? pool->kernel : kernelOf(call.input(1).type);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t widest = std::max(window.padBefore[axis], window.padAfter[axis]);
    const int64_t dilation = window.dilations[axis];
    const bool mayStraddle =
        dilation > 1 && kernel[axis] > 1 && !provablyAtMost(dilation, call.input().shape()[axis + 1]);
    if (widest >= window.reach(axis, kernel[axis]) || (mayStraddle && (window.same || widest > 0))) return true;
  }
  return false;
}

bool isDepthwise(const Call& call) {
  return call.input(1).shape()[0] == call.integer("groups") && call.input(1).shape().back() == 1;
}

bool mayPadMoreThanItsWidth(const Call& call) {
  if (!isDepthwise(call)) return false;
  const Window& window = call.spells<Conv>()->window;
  const int64_t widest = window.same ? window.reach(1, kernelOf(call.input(1).type)[1]) / 2
                                     : std::max(window.padBefore[1], window.padAfter[1]);
  return widest > 1 && !provablyAtMost(widest, call.input().shape()[2]);
}

bool isGrouped(const Call& call) { return call.integer("groups") > 1 && !isDepthwise(call); }

bool groupsHalfWeights(const Call& call) {
  return isGrouped(call) && call.node->input(1)->producedBy<Dequantize>() && call.input(1).constant();
}

bool groupsOddWeights(const Call& call) {
  return isGrouped(call) && (!call.input(1).constant() || call.input(1).isQuantized());
}

// A branch or a loop cuts the whole model into subgraphs.
bool groupsInSubgraph(const Call& call) {
  if (!isGrouped(call)) return false;
  const Graph& graph = call.node->graph();
  return graph.isNested ||
         std::ranges::any_of(graph.nodes(), [](const Node* node) { return !node->subgraphs.empty(); });
}

template <bool IsStatic>
bool groupsSamePadding(const Call& call) {
  return isGrouped(call) && call.spells<Conv>()->window.same && call.input().type.isStatic() == IsStatic;
}

bool mixesManyByComputedWeights(const Call& call) {
  const Term& weights = call.input(1);
  return !weights.constant() && allEqual(kernelOf(weights.type), 1) && weights.shape().back().upperBound() >= longRow;
}

// The kernels for 1x1 filters and for a sliding window take the others.
bool mayUseIm2Col(const Call& call) {
  constexpr int64_t mostSlidingChannels = 16;
  constexpr int64_t mostSlidingKernel = 6;
  constexpr int64_t mostThreads = 16;  // each needs a row of its own to slide along
  const Ints kernel = kernelOf(call.input(1).type);
  if (allEqual(kernel, 1) || isDepthwise(call)) return false;
  return call.input(1).shape().back().value() > mostSlidingChannels || std::ranges::max(kernel) > mostSlidingKernel ||
         provablyAtMost(call.input().shape()[1], mostThreads);
}

// With AVX-512, a result that does not fill its blocks of channels passes through a buffer, whose size is multiplied by
// the result's width once too often.
bool reservesTooMuch(const Call& call) {
  constexpr int64_t mostSpareElements = 1 << 26;
  const Shape& result = call.output().shape();
  const int64_t filters = result[3].value() / call.integer("groups");
  if (call.input().isQuantized() || filters % filterBlock == 0) return false;
  // Filling every group costs too much to spend on widths that may never come.
  if (isGrouped(call) && !isStatic(result)) return false;
  const Dim reserved = result[0] * result[1] * result[2] * result[2] * ceilDiv(filters, filterBlock) * filterBlock;
  return !provablyAtMost(result[2], filterBlock) && reserved.upperBound() > mostSpareElements && mayUseIm2Col(call);
}

constexpr auto quirks = std::to_array<Quirk>({
    {"Conv2DFusion", groupsHalfWeights, Limit::NotConstant, "takes no half-precision weights in groups", ran},
    {"Conv2DFusion", groupsOddWeights, Limit::Groups, "takes only constant float weights in groups", ran},
    {"Conv2DFusion", groupsInSubgraph, Limit::Groups, "does not size its groups in a subgraph", ran},
    {"Conv2DFusion", groupsSamePadding<true>, Limit::Attribute, "does not work out the padding of its groups", ran},
    {"Conv2DFusion", groupsSamePadding<false>, Limit::Padding, "does not work out the padding of its groups", ran},
    {"Conv2DFusion MaxPoolFusion AvgPoolFusion", mayCoverOnlyPadding, Limit::Padding,
     "reads stray memory for a window that covers only padding", ran},
    {"Conv2DFusion", mayPadMoreThanItsWidth, Limit::Padding,
     "crashes when it is depthwise and pads more than its width", ran},
    {"Conv2dTransposeFusion",
     [](const Call& call) { return isDepthwise(call) && call.spells<ConvTranspose>()->window.isDilated(); },
     Limit::Dilation, "is wrong when it is depthwise and dilated", ran},
    {"Conv2DFusion", reservesTooMuch, Limit::Attribute,
     "reserves memory by the square of the width, unless its filters come in 16s", "convolution_im2col_avx512_fp32.cc"},
    {"Conv2DFusion", mixesManyByComputedWeights, Limit::NotConstant, "is wrong for one pixel of 1500 channels or more",
     ran},
});

// Flattening adds calls that stand for no loop.
bool collectsManyRows(const Call& call) {
  return call.node && call.node->is<While>() && mayCollectManyRows(*call.node);
}

constexpr std::string_view timed = "timed in MindSpore Lite 2.0.0";

constexpr auto slowForms = std::to_array<Quirk>({
    {"Conv2dTransposeFusion", [](const Call& call) { return hasCheapPhases(*call.node, /*mostGrowth=*/1); }, Limit::Op,
     "is slower than a convolution of its phases", timed},
    {"Conv2DFusion", [](const Call& call) { return sparselySeenAxis(*call.node).has_value(); }, Limit::Attribute,
     "multiplies its padding too", timed},
    {"Call", collectsManyRows, Limit::DynamicShape, "copies a growing list at each pass", timed},
});

}  // namespace

const Runtime slowKernels{.name = "MindSpore Lite", .severity = Severity::Slow, .quirks = slowForms};

const Runtime windowKernels{.name = "MindSpore Lite", .quirks = quirks};

}  // namespace ferry::mindspore
