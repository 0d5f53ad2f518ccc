// ONNX Runtime Web's WebGPU backend. Any other node runs on the CPU there, and its tensors are copied back and forth.
#pragma once

#include "formats/onnx/write/term.h"

namespace ferry::onnx {

Verdict judgeForWebGpu(const Node& node, const Terms& spelled);

}  // namespace ferry::onnx
