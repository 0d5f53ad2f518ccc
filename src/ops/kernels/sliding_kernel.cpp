#include <algorithm>

#include "ops/kernels/sliding.h"

namespace ferry {
namespace {

Tensor relaid(const Tensor& x, Layout from, Layout to) {
  if (from == to) return x;
  const Ints order = layoutChange(from, to, x.rank());
  return viewed(x, permuted(x.shape(), order), {permuted(denseStrides(x.shape()), order)});
}

}  // namespace

Pixels::Pixels(Tensor channelsLast)
    : tensor(std::move(channelsLast)),
      data(tensor.as<float>().data()),
      channels(tensor.shape().back()),
      count(channels == 0 ? 0 : tensor.count() / channels) {}

Pixels Pixels::of(const Tensor& x, Layout layout) {
  return Pixels(relaid(x.converted(DType::Float32), layout, Layout::ChannelsLast));
}

Pixels Pixels::like(const Ints& shape, Layout layout) {
  return Pixels(Tensor(DType::Float32, permuted(shape, layoutChange(layout, Layout::ChannelsLast, std::ssize(shape)))));
}

Tensor Pixels::in(Layout layout) const { return relaid(tensor, Layout::ChannelsLast, layout); }

Slider::Slider(const Window& window, const Ints& kernel, const Pixels& image, const Pixels& grid) {
  for (size_t i = 0; i < kernel.size(); ++i) {
    const int64_t size = image.tensor.shape()[i + 1];
    const auto [before, after] = window.padding(i, size, kernel[i]);
    axes_.at(axes_.size() - kernel.size() + i) = {
        size,         grid.tensor.shape()[i + 1], kernel[i], window.strides[i], window.dilations[i], before.value(),
        after.value()};
  }
}

Slider::Run Slider::Axis::runAt(int64_t position) const {
  const int64_t origin = (position * stride) - before;
  const auto tapsBelow = [&](int64_t limit) {
    const int64_t distance = std::max<int64_t>(limit - origin, 0);
    return std::min(dilation == 1 ? distance : (distance + dilation - 1) / dilation, kernel);
  };
  const int64_t begin = tapsBelow(0);
  return {origin + (begin * dilation), begin, tapsBelow(size), tapsBelow(size + after)};
}

Slider::Stretch Slider::stretchAt(int64_t position, int64_t end) {
  const auto& [depth, height, width] = axes_;
  const int64_t column = position % width.positions;
  const int64_t row = position / width.positions;
  const int64_t plane = row / height.positions;
  const Run columns = width.runAt(column);
  const Run rows = height.runAt(row % height.positions);
  const Run planes = depth.runAt(plane % depth.positions);

  taps_.clear();
  for (int64_t z = planes.begin; z < planes.end; ++z)
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      const int64_t line = ((z - planes.begin) * depth.dilation * height.size) + ((y - rows.begin) * height.dilation);
      for (int64_t x = columns.begin; x < columns.end; ++x)
        taps_.push_back({static_cast<ptrdiff_t>((((z * height.kernel) + y) * width.kernel) + x),
                         static_cast<ptrdiff_t>((line * width.size) + ((x - columns.begin) * width.dilation))});
    }

  int64_t count = 1;
  if (columns.begin == 0 && columns.end == width.kernel) {
    const int64_t room = width.size - 1 - columns.first - ((width.kernel - 1) * width.dilation);
    const int64_t paddedRoom = room + std::min<int64_t>(width.after, 0);
    count = std::clamp<int64_t>(1 + (paddedRoom / width.stride), 1, std::min(width.positions - column, end - position));
  }
  const int64_t image = plane / depth.positions;
  const int64_t pixel =
      (((((image * depth.size) + planes.first) * height.size) + rows.first) * width.size) + columns.first;
  return {.count = static_cast<ptrdiff_t>(count),
          .pixel = static_cast<ptrdiff_t>(taps_.empty() ? 0 : pixel),
          .step = static_cast<ptrdiff_t>(count == 1 || taps_.empty() ? 0 : width.stride),
          .taps = taps_,
          .paddedTaps = static_cast<double>(planes.padded) * static_cast<double>(rows.padded * columns.padded)};
}

}  // namespace ferry
