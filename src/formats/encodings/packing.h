// Files pack integers of 2 or 4 bits several to a byte, the first in the lowest bits. The IR gives each a byte.
#pragma once

#include "ir/constant.h"

namespace ferry {

// `packed` must be at least as long as the shape needs. `dtype` is Int8 or UInt8.
Constant unpacked(SourcePtr packed, int bits, DType dtype, const Ints& shape);

SourcePtr packedNibbles(SourcePtr bytes);

}  // namespace ferry
