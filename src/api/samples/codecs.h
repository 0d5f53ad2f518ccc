// PNG and JPEG. They are decoded here, not by the host, so that every host gets the same pixels.
#pragma once

#include "ir/tensor.h"

namespace ferry {

struct ImageHeader {
  int64_t height;
  int64_t width;
  bool isDeep;  // 16 bits for a channel
};

ImageHeader readImageHeader(const SourcePtr& file);

// float32 from 0 to 255, resized to `shape`: a height, a width, and grey (1), RGB (3) or RGBA (4).
Tensor decodeImage(const SourcePtr& file, const Ints& shape);

}  // namespace ferry
