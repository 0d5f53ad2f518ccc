// Files pack 4-bit integers two to a byte, the first in the low half. The IR gives each a byte.
#pragma once

#include "base/source.h"

namespace ferry::tflite {

SourcePtr packedNibbles(SourcePtr bytes);
// `packed` must be as long as `count` elements need.
SourcePtr unpackedNibbles(SourcePtr packed, uint64_t count, bool isSigned);

}  // namespace ferry::tflite
