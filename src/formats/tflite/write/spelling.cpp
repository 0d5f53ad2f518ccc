#include "formats/tflite/write/spelling.h"

#include "base/text.h"
#include "ops/pooling.h"

namespace ferry::tflite {

const Spelling* spellingOf(const Op& op) {
  for (const auto family : {elementwiseSpellings, movementSpellings, weightedSpellings, sliceSpellings,
                            reductionSpellings, imageSpellings, controlSpellings, streamingSpellings})
    for (const Spelling& spelling : family())
      if (spelling.op == &op.kind()) return &spelling;
  return nullptr;
}

std::unexpected<Refusal> lacks(Limit limit, std::string_view lack) {
  return std::unexpected(Refusal{limit, text("LiteRT has no ", lack)});
}

std::unexpected<Refusal> lacksRank(int64_t least, int64_t most, std::string_view lack) {
  std::unexpected<Refusal> refusal = lacks(Limit::Rank, lack);
  refusal.error().minRank = least;
  refusal.error().maxRank = most;
  return refusal;
}

std::unexpected<Refusal> lacksIndexType(DType substitute) {
  return std::unexpected(Refusal{Limit::IndexType, text("LiteRT needs indices of type ", substitute), substitute});
}

void emitPlain(SubgraphWriter& out, Code code, const Node& node) { out.add(code, operandsOf(node.inputs())); }

Choice withFusedActivation(Code code, const Node& node) {
  if (fusedActivationOf(*activationOf(node.op()))) return code;
  return lacks(Limit::Activation, "fused activation with these bounds");
}

schema::Activation fusedActivationOf(const Node& node) { return *fusedActivationOf(*activationOf(node.op())); }

Verdict judgeImage(Layout layout, const Node& node, int64_t mostSpatialAxes) {
  if (layout != Layout::ChannelsLast) return lacks(Limit::Layout, "kernels with the channels first").error();
  const int64_t spatialAxes = node.input()->rank() - 2;
  if (spatialAxes >= 2 && spatialAxes <= mostSpatialAxes) return std::nullopt;
  return lacksRank(4, mostSpatialAxes + 2, text(spatialAxes, "-D kernel for it")).error();
}

std::optional<schema::Padding> paddingOf(const Window& window, const Ints& kernel, const Node& node) {
  if (window.same) return schema::Padding::SAME;
  const Shape sizes = spatialSizes(Layout::ChannelsLast, node.input()->shape());
  // Padding that no window reaches does not count, and a last window that is rounded up does.
  const bool roundsUp = node.is<Pool>() && node.as<Pool>()->roundsUp;
  const auto givesSameWindows = [&](const Window& other) {
    for (size_t axis = 0; axis < kernel.size(); ++axis)
      if (other.padding(axis, sizes[axis], kernel[axis]).first != window.padBefore[axis] ||
          other.count(axis, sizes[axis], kernel[axis]) != window.count(axis, sizes[axis], kernel[axis], roundsUp))
        return false;
    return true;
  };
  const Ints none(kernel.size());
  if (givesSameWindows({window.strides, window.dilations, none, none})) return schema::Padding::VALID;
  if (givesSameWindows({window.strides, window.dilations, none, none, true})) return schema::Padding::SAME;
  return std::nullopt;
}

}  // namespace ferry::tflite
