// The numbers by which a .ms file names element types.
#pragma once

#include "ir/type.h"

namespace ferry::mindspore {

int32_t codeOf(DType dtype);
// Other for strings, lists and complex numbers.
DType dtypeOf(int64_t code);

}  // namespace ferry::mindspore
