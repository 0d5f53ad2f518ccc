// The runtimes that take .ms files.
#pragma once

#include "formats/mindspore/write/spelling.h"

namespace ferry::mindspore {

// Its CPU kernels, in release 2.0.0.
extern const Runtime mindSporeLite;
extern const Runtime harmonyOs;

// More quirks of those kernels, each from a file in quirks/.
extern const Runtime emptyTensors;
extern const Runtime windowKernels;
extern const Runtime slowKernels;
extern const Runtime int8Kernels;
extern const Runtime nonFiniteNumbers;
extern const Runtime floatAccuracy;
extern const Runtime shapeInference;
extern const Runtime memorySharing;

// From this length on, the product of one row with computed columns is wrong.
constexpr int64_t longRow = 1500;

constexpr std::string_view ran = "run in MindSpore Lite 2.0.0";

}  // namespace ferry::mindspore
