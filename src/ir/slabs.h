// Byte sources that make their content a slab at a time, so that memory does not follow the size of the weights.
#pragma once

#include "ir/constant.h"

namespace ferry {

constexpr int64_t cacheFriendlyBytes = 256 << 10;

// `size` bytes in `rowCount` equal rows, made about `slabBytes` at a time. A slab is dropped once read to its end.
SourcePtr slabSource(int64_t size, int64_t rowCount, int64_t slabBytes, Constant::Rows rows);

// The dense form of a view of `storage`.
SourcePtr viewSource(SourcePtr storage, DType dtype, Ints shape, View view);

}  // namespace ferry
