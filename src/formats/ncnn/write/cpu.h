// What ncnn runs on a CPU, and since when.
#pragma once

#include "formats/kit/program.h"
#include "formats/kit/runtime.h"

namespace ferry::ncnn {

extern const kit::Runtime cpu;

// "ncnn 20250428 or later, for sizes as expressions"
std::string oldestReleaseFor(const kit::Program& program);

}  // namespace ferry::ncnn
