// ONNX's products take their weights the other way round than Gather, so a tied embedding would be stored twice.
#pragma once

#include "formats/kit/program.h"

namespace ferry::onnx {

// A large matrix whose transpose is in the file too becomes a Transpose of that, which runtimes fold as they load.
void shareTransposedWeights(kit::Program& program);

}  // namespace ferry::onnx
