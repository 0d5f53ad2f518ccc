// The CPU operators that HarmonyOS's MindSpore Lite Kit publishes. Its built-in runtime cannot be upgraded by an app,
// so this is the shorter of the lists that its releases have had.
#include <array>

#include "formats/mindspore/write/runtimes.h"

namespace ferry::mindspore {
namespace {

constexpr auto kernels = std::to_array<Kernel>({
    {"Abs Activation AddFusion ArgMaxFusion AvgPoolFusion BroadcastTo Cast Ceil Concat Conv2DFusion CumSum "
     "DepthToSpace DivFusion Equal Erf ExpFusion Floor Gather GatherNd Log LogicalNot LogSoftmax LRN MatMulFusion "
     "Maximum MaxPoolFusion Minimum Mod MulFusion Neg PadFusion PowFusion PReLUFusion Range Reshape ScatterNdUpdate "
     "Shape Sin Softmax SpaceToDepth Squeeze StridedSlice SubFusion TileFusion TopKFusion Transpose Unsqueeze Where",
     anyType},
});

}  // namespace

const Runtime harmonyOs{.name = "HarmonyOS", .severity = Severity::Device, .kernels = kernels};

}  // namespace ferry::mindspore
