// PNG and JPEG. They are decoded here, not by the host, so that every host gets the same pixels.
#pragma once

#include "ir/tensor.h"

namespace ferry {

// uint8 [height, width, channels], converted to grey (1), RGB (3) or RGBA (4).
Tensor decodeImage(const Source& file, int64_t channels);

}  // namespace ferry
