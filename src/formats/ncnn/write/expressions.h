// Dynamic sizes as ncnn's expressions, such as "*(0w,0h),1c", in which 1c is `c` of the layer's second input.
#pragma once

#include "formats/kit/program.h"

namespace ferry::ncnn {

// Turns each sizeList among the operands into its parameter, and adds the blobs whose shapes that reads as inputs.
void writeExpressions(kit::Program& program);

}  // namespace ferry::ncnn
