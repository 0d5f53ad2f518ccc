// Cameras store a photo as the sensor saw it, and say in its EXIF data which way is up.
#pragma once

#include "ir/tensor.h"

namespace ferry {

// What to do to the stored pixels, in this order.
struct Orientation {
  bool flipsRows = false;
  bool flipsColumns = false;
  bool transposes = false;
};

// Of a JPEG or PNG file. EXIF data that makes no sense is ignored, as viewers ignore it.
Orientation orientationOf(const SourcePtr& file);

// `image` is [height, width, channels].
Tensor upright(const Tensor& image, Orientation orientation);

}  // namespace ferry
