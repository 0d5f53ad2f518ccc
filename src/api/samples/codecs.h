// PNG, JPEG and deflate. They are decoded here, not by the host, so that every host gets the same pixels.
#pragma once

#include "ir/tensor.h"

namespace ferry {

// uint8 [height, width, channels], converted to grey (1), RGB (3) or RGBA (4).
Tensor decodeImage(const Source& file, int64_t channels);

// Raw deflate data that holds exactly `size` bytes.
Bytes inflate(const Source& deflated, uint64_t size);

}  // namespace ferry
