// What the kernels of windows share: images with their channels last, and the pixels under a window.
#pragma once

#include <array>

#include "ops/attributes/window.h"

namespace ferry {

// A batch of float32 images as one matrix, with a row of channels for each pixel.
struct Pixels {
  explicit Pixels(Tensor channelsLast);
  static Pixels of(const Tensor& x, Layout layout);
  // With undefined values.
  static Pixels like(const Ints& shape, Layout layout);

  float* operator[](int64_t pixel) const { return data + (pixel * channels); }
  Tensor in(Layout layout) const;

  Tensor tensor;
  float* data;
  int64_t channels;
  int64_t count;
};

// Which pixels of `image` lie under the kernel at each of its positions, the pixels of `grid`.
class Slider {
 public:
  struct Tap {
    ptrdiff_t index;   // within the kernel
    ptrdiff_t offset;  // in pixels, from the stretch's `pixel`
  };

  // Positions in one row of the grid at which the same taps are within the image.
  struct Stretch {
    ptrdiff_t count;
    ptrdiff_t pixel;  // under the first tap at the first position
    ptrdiff_t step;   // in pixels, from one position to the next
    std::span<const Tap> taps;
    double paddedTaps;  // how many lie within the image or its padding
  };

  Slider(const Window& window, const Ints& kernel, const Pixels& image, const Pixels& grid);

  // The longest one that starts at `position` and ends by `end`. Valid until the next call.
  Stretch stretchAt(int64_t position, int64_t end);

 private:
  // Taps [begin, end) are within the image, and the first of them is at `first`.
  struct Run {
    int64_t first, begin, end, padded;
  };

  struct Axis {
    int64_t size = 1, positions = 1, kernel = 1, stride = 1, dilation = 1, before = 0, after = 0;

    Run runAt(int64_t position) const;
  };

  std::array<Axis, 3> axes_;
  std::vector<Tap> taps_;
};

}  // namespace ferry
