#include "formats/onnx/write/signed_bytes.h"

#include <algorithm>

#include "formats/onnx/write/term.h"
#include "ir/core_ops.h"
#include "ops/convolution.h"
#include "ops/linear.h"

namespace ferry::onnx {
namespace {

// On x86 processors without VNNI, the integer kernels add pairs of products with int8 weights in 16 bits, and saturate.
// The depthwise kernel does not.
bool wouldSaturate(const Node& node, const Constant& weights) {
  return std::ranges::any_of(node.output()->uses(), [&](const Use& use) {
    if (!use.node || use.slot != 1 || !isDequantizedAtRunTime(use.node->input())) return false;
    const Conv* conv = use.node->as<Conv>();
    const bool isDepthwise = conv && weights.shape().back() == 1 && conv->groups == weights.shape()[0];
    return conv ? !isDepthwise : use.node->is<Dense>() || use.node->is<MatMul>();
  });
}

// From here on, the optimiser makes an invalid graph when it moves the quantization of int8 values past a Reshape.
constexpr int64_t firstOpsetWithOutputType = 21;

}  // namespace

Verdict checkSignedBytes(const Node& node, int64_t opset) {
  if (!node.is<Dequantize>() || node.input()->dtype() != DType::Int8) return std::nullopt;
  const Constant* weights = node.input()->constant();
  const bool isAtRisk = weights ? weights->element().quantization->bits == 0 && wouldSaturate(node, *weights)
                                : opset >= firstOpsetWithOutputType;
  if (!isAtRisk) return std::nullopt;
  return Refusal{Limit::Quantization, "ONNX Runtime is not reliable with int8 here", DType::UInt8};
}

}  // namespace ferry::onnx
