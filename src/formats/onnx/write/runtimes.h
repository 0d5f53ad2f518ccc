// The runtimes that take ONNX files.
#pragma once

#include "formats/onnx/write/spelling.h"

namespace ferry::onnx {

// Its CPU kernels.
extern const Runtime onnxRuntime;
// Two faults of those with int8, which the same real numbers in uint8 do not meet.
extern const Runtime signedBytes;
extern const Runtime withoutUnsigned;
extern const Runtime slowKernels;
// Any other node runs on the CPU there, and its tensors are copied back and forth.
extern const Runtime webGpu;

}  // namespace ferry::onnx
