#include "formats/mindspore/write/harmony.h"

#include <algorithm>

#include "base/words.h"
#include "formats/mindspore/write/spelling.h"
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "rewrite/staging.h"

namespace ferry::mindspore {
namespace {

constexpr std::string_view listedPrimitives =
    "Abs Activation AddFusion ArgMaxFusion AvgPoolFusion BroadcastTo Cast Ceil Concat Conv2DFusion CumSum DepthToSpace "
    "DivFusion Equal Erf ExpFusion Floor Gather GatherNd Log LogicalNot LogSoftmax LRN MatMulFusion Maximum "
    "MaxPoolFusion Minimum Mod MulFusion Neg PadFusion PowFusion PReLUFusion Range Reshape ScatterNdUpdate Shape Sin "
    "Softmax SpaceToDepth Squeeze StridedSlice SubFusion TileFusion TopKFusion Transpose Unsqueeze Where";

// The ops of the IR that are written with other primitives.
constexpr std::string_view unlistedLabels =
    "And ArgMin ConvTranspose FloorDiv FloorMod Greater GreaterEqual Less LessEqual LSTM NotEqual Or Resize Split "
    "Square SquaredDifference StandardNorm While";

class HarmonyTarget final : public Target {
 public:
  Verdict judge(const Node& node) const override {
    if (Verdict refusal = judgeNode(node); refusal || touchesQuantized(node)) return refusal;
    const bool addsUp = node.is<ScatterNd>() && node.as<ScatterNd>()->combine == Combine::Add;
    if (isGlobalPool(node)) return {};
    if (!node.is<Reduce>() && !addsUp && !hasWord(unlistedLabels, node.op().label())) return {};
    return Refusal{Limit::Op, "HarmonyOS does not list the operator that it needs"};
  }
};

}  // namespace

const Target& harmonyTarget() {
  static const HarmonyTarget target;
  return target;
}

std::vector<std::string> unlistedOps(const std::vector<WrittenOp>& ops) {
  std::vector<std::string> names;
  for (const WrittenOp& written : ops)
    if (!hasWord(listedPrimitives, written.op) && !std::ranges::contains(names, written.op))
      names.push_back(written.op);
  return names;
}

}  // namespace ferry::mindspore
