#include "formats/onnx/opsets.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/words.h"

namespace ferry::onnx {
namespace {

struct Change {
  int64_t opset;
  std::string_view ops;
  bool onlyMovesAxes = false;  // from an attribute to an input
};

// The ops that lost an attribute, changed an input or a default, were withdrawn, or have no kernel in ONNX Runtime from
// then on. Other new versions only add.
constexpr std::array changes{
    Change{9, "BatchNormalization Scan Upsample"},
    Change{10, "Slice TopK Upsample Affine Crop ImageScaler ParametricSoftplus Scale ScaledTanh"},
    Change{11, "Clip Pad Resize Scatter"},
    Change{12, "Dropout"},
    Change{13, "Hardmax LogSoftmax Softmax Resize Split"},
    Change{13, "ReduceSum Squeeze Unsqueeze", true},
    Change{14, "BatchNormalization"},
    Change{16, "RoiAlign"},
    Change{17, "LayerNormalization"},
    Change{18,
           "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare",
           true},
    Change{18, "Split"},
    Change{20, "DFT GridSample"},
    Change{21, "GroupNormalization"},
    Change{22, "MaxRoiPool Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli"},
    Change{28, "DequantizeLinear QuantizeLinear DynamicQuantizeLinear Optional OptionalGetElement OptionalHasElement"},
};

// Opset 7 changed broadcasting, and with it most ops.
constexpr int64_t oldestModernOpset = 7;

}  // namespace

bool carriesOver(std::string_view op, bool hasAxesAttribute, int64_t from, int64_t to) {
  if (from > to || from < oldestModernOpset) return false;
  return std::ranges::none_of(changes, [&](const Change& change) {
    return change.opset > from && change.opset <= to && hasWord(change.ops, op) &&
           (hasAxesAttribute || !change.onlyMovesAxes);
  });
}

int64_t irVersionFor(int64_t opset) {
  constexpr int64_t versionOfOldest = 7;
  constexpr std::array<int64_t, 6> firstOpsets{15, 19, 21, 23, 24, 25};  // of the versions from 8 on
  return versionOfOldest + std::ranges::count_if(firstOpsets, [&](int64_t first) { return first <= opset; });
}

}  // namespace ferry::onnx
