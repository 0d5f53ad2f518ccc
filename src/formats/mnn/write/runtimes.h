// The runtime that takes .mnn files.
#pragma once

#include "formats/mnn/write/spelling.h"

namespace ferry::mnn {

// Its CPU kernels, and more quirks of those.
extern const Runtime cpu;
extern const Runtime exactIntegers;
extern const Runtime nonFiniteNumbers;
extern const Runtime slowKernels;

constexpr std::string_view ran = "run in MNN 3.6.1";

}  // namespace ferry::mnn
