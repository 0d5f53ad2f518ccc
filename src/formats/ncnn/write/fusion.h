// The runtime fuses nothing itself.
#pragma once

#include "formats/kit/program.h"

namespace ferry::ncnn {

// Moves activations into the layers before them, and leaves int8 as it is between two integer convolutions.
void fuseLayers(kit::Program& program);

}  // namespace ferry::ncnn
