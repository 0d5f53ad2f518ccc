// The ops that the writer emits, with the element types that ONNX Runtime's CPU kernels take for them.
#pragma once

#include "formats/onnx/write/term.h"

namespace ferry::onnx {

// Covers the calls nested in the term's inputs too.
Verdict checkKernels(const Term& term, int64_t opset);

std::vector<std::string> writtenOps();

}  // namespace ferry::onnx
