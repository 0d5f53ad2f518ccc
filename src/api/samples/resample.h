// Resizes a picture straight from its stored pixels. The Resize op would need a float copy of a large photo.
#pragma once

#include "ir/tensor.h"

namespace ferry {

// Pixels with their channels last, in memory that belongs to a decoder.
struct Raster {
  const void* pixels;
  bool isDeep;    // 16 bits for a channel instead of 8
  double height;  // a JPEG's chroma has fewer pixels, of which the last may reach beyond the picture
  double width;
  int64_t channels;
  int64_t rowStride;  // in elements
};

// float32 [height, width, channels], from 0 to 255. Bilinear, over a wider window when it shrinks, as Pillow's is.
Tensor resampled(const Raster& raster, int64_t height, int64_t width);

}  // namespace ferry
