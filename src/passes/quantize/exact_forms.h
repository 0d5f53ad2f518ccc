// Some sources store weights in few bits and compute with floats, which is how their readers give them.
#pragma once

#include "ir/constant.h"

namespace ferry {

// The same float32 weights as int8 or float16, if one of those holds them to within float32's own rounding.
std::optional<Constant> exactSmallForm(const Constant& weights);

}  // namespace ferry
