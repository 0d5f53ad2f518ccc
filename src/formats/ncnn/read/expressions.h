// The sizes that a parameter such as "*(0w,0h),1c" stands for, in which 1c is `c` of the layer's second operand.
#pragma once

#include "formats/ncnn/read/reading.h"

namespace ferry::ncnn {

// In the order of the text. None if the layer lacks the parameter.
Shape evaluatedSizes(const Reading& n, std::string_view parameter);

// The whole part of size * factor.
Dim scaledSize(const Dim& size, double factor);

}  // namespace ferry::ncnn
