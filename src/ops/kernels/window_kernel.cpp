#include "ops/kernels/window_kernel.h"

#include <algorithm>
#include <array>

#include "ops/kernels/matrix_kernel.h"

namespace ferry {
namespace {

// Patches are gathered this many floats at a time, so that they are still in the cache when they are multiplied.
constexpr int64_t blockElements = 1 << 19;

Tensor relaid(const Tensor& x, Layout from, Layout to) {
  if (from == to) return x;
  const Ints order = layoutChange(from, to, x.rank());
  return viewed(x, permuted(x.shape(), order), {permuted(denseStrides(x.shape()), order)});
}

// A batch of images as one matrix, with a row of channels for each pixel.
struct Pixels {
  explicit Pixels(Tensor channelsLast)
      : tensor(std::move(channelsLast)),
        data(tensor.as<float>().data()),
        channels(tensor.shape().back()),
        count(channels == 0 ? 0 : tensor.count() / channels) {}

  static Pixels of(const Tensor& x, Layout layout) {
    return Pixels(relaid(x.converted(DType::Float32), layout, Layout::ChannelsLast));
  }

  static Pixels like(const Tensor& x, Layout layout) {
    return Pixels(Tensor(DType::Float32, permuted(x.shape(), layoutChange(layout, Layout::ChannelsLast, x.rank()))));
  }

  float* operator[](int64_t pixel) const { return data + (pixel * channels); }

  void fillWithBias(Tensors inputs) const {
    const Tensor bias = inputs.size() > 2 ? inputs[2].converted(DType::Float32) : Tensor::zeros({}, {channels});
    for (int64_t pixel = 0; pixel < count; ++pixel) std::ranges::copy(bias.as<float>(), (*this)[pixel]);
  }

  void store(Clamp activation, Layout layout, Tensor& result) const {
    const auto low = static_cast<float>(activation.min);
    const auto high = static_cast<float>(activation.max);
    if (!activation.isNone())
      for (float& value : tensor.as<float>()) value = std::min(std::max(value, low), high);
    result = relaid(tensor, Layout::ChannelsLast, layout).converted(result.element());
  }

  Tensor tensor;
  float* data;
  int64_t channels;
  int64_t count;
};

// Which pixels of `image` lie under the kernel at each of its positions, the pixels of `grid`.
class Slider {
 public:
  struct Tap {
    int64_t index;  // within the kernel
    int64_t pixel;
  };

  Slider(const Window& window, const Ints& kernel, const Pixels& image, const Pixels& grid) {
    for (size_t i = 0; i < kernel.size(); ++i) {
      const int64_t size = image.tensor.shape()[i + 1];
      const auto [before, after] = window.padding(i, size, kernel[i]);
      axes_.at(axes_.size() - kernel.size() + i) = {
          size,         grid.tensor.shape()[i + 1], kernel[i], window.strides[i], window.dilations[i], before.value(),
          after.value()};
    }
  }

  // Those within the image. Valid until the next call.
  const std::vector<Tap>& tapsAt(int64_t position) {
    const auto& [depth, height, width] = axes_;
    const Run columns = width.runAt(position % width.positions);
    position /= width.positions;
    const Run rows = height.runAt(position % height.positions);
    position /= height.positions;
    const Run planes = depth.runAt(position % depth.positions);
    const int64_t image = position / depth.positions;

    paddedTaps_ = static_cast<double>(planes.padded) * static_cast<double>(rows.padded * columns.padded);
    taps_.clear();
    for (int64_t z = planes.begin; z < planes.end; ++z) {
      const int64_t plane = (image * depth.size) + planes.origin + (z * depth.dilation);
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        const int64_t row = (plane * height.size) + rows.origin + (y * height.dilation);
        for (int64_t x = columns.begin; x < columns.end; ++x)
          taps_.push_back({(((z * height.kernel) + y) * width.kernel) + x,
                           (row * width.size) + columns.origin + (x * width.dilation)});
      }
    }
    return taps_;
  }

  // How many taps of the last position lie within the image or its padding.
  double paddedTaps() const { return paddedTaps_; }

 private:
  // Taps [begin, end) are within the image; tap 0 is at `origin`.
  struct Run {
    int64_t origin, begin, end, padded;
  };

  struct Axis {
    int64_t size = 1, positions = 1, kernel = 1, stride = 1, dilation = 1, before = 0, after = 0;

    Run runAt(int64_t position) const {
      const int64_t origin = (position * stride) - before;
      const auto tapsBelow = [&](int64_t limit) {
        const int64_t distance = std::max<int64_t>(limit - origin, 0);
        return std::min(dilation == 1 ? distance : (distance + dilation - 1) / dilation, kernel);
      };
      return {origin, tapsBelow(0), tapsBelow(size), tapsBelow(size + after)};
    }
  };

  std::array<Axis, 3> axes_;
  std::vector<Tap> taps_;
  double paddedTaps_ = 0;
};

void convolveDepthwise(const Pixels& x, const Tensor& weights, Slider& slider, const Pixels& y) {
  const int64_t tapCount = weights.count() / y.channels;
  const Pixels byTap(viewed(weights, {tapCount, y.channels}, {{1, tapCount}}));
  const auto channels = static_cast<size_t>(y.channels);
  for (int64_t position = 0; position < y.count; ++position) {
    float* __restrict sums = y[position];
    for (const Slider::Tap& tap : slider.tapsAt(position)) {
      const float* values = x[tap.pixel];
      const float* factors = byTap[tap.index];
      for (size_t channel = 0; channel < channels; ++channel) sums[channel] += values[channel] * factors[channel];
    }
  }
}

void convolvePatches(const Pixels& x, const Tensor& weights, int64_t groups, Slider& slider, const Pixels& y) {
  const int64_t inputs = x.channels / groups;
  const int64_t outputs = y.channels / groups;
  const int64_t depth = weights.count() / y.channels;
  const int64_t block = std::clamp<int64_t>(blockElements / depth, 1, y.count);
  const Pixels patches(Tensor(DType::Float32, {block, depth}));
  for (int64_t first = 0; first < y.count; first += block) {
    const int64_t count = std::min(block, y.count - first);
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t row = 0; row < count; ++row) {
        const std::vector<Slider::Tap>& taps = slider.tapsAt(first + row);
        if (std::ssize(taps) * inputs < depth) std::fill_n(patches[row], depth, 0.0F);
        for (const Slider::Tap& tap : taps)
          std::copy_n(x[tap.pixel] + (group * inputs), inputs, patches[row] + (tap.index * inputs));
      }
      const MatrixRows filters{weights.as<float>().data() + (group * outputs * depth), outputs, depth};
      addProduct({patches.data, count, depth}, filters, depth, y[first] + (group * outputs), y.channels);
    }
  }
}

// The adjoint of convolvePatches: each input pixel times the weights is a patch that adds to the result.
void spreadPatches(const Pixels& x, const Tensor& weights, int64_t groups, Slider& slider, const Pixels& y) {
  const int64_t inputs = x.channels / groups;
  const int64_t length = weights.count() / inputs;
  const int64_t tapCount = length / y.channels;
  const int64_t share = length / groups;
  const int64_t block = std::clamp<int64_t>(blockElements / length, 1, x.count);
  const Pixels patches(Tensor(DType::Float32, {block, length}));
  for (int64_t first = 0; first < x.count; first += block) {
    const int64_t count = std::min(block, x.count - first);
    std::ranges::fill(patches.tensor.as<float>(), 0.0F);
    for (int64_t group = 0; group < groups; ++group) {
      const MatrixRows filters{weights.as<float>().data() + (group * share * inputs), share, inputs};
      addProduct({x[first] + (group * inputs), count, x.channels}, filters, inputs, patches.data + (group * share),
                 length);
    }
    for (int64_t row = 0; row < count; ++row)
      for (const Slider::Tap& tap : slider.tapsAt(first + row))
        for (int64_t channel = 0; channel < y.channels; ++channel)
          y[tap.pixel][channel] += patches[row][(channel * tapCount) + tap.index];
  }
}

}  // namespace

void convolve(const Conv& conv, Tensors inputs, Tensor& result) {
  const Pixels x = Pixels::of(inputs[0], conv.layout);
  const Pixels y = Pixels::like(result, conv.layout);
  const Tensor weights = inputs[1].converted(DType::Float32);
  const Ints kernel = kernelOf(weights.type());
  Slider slider(conv.window, kernel, x, y);
  y.fillWithBias(inputs);
  if (x.count > 0 && y.count > 0) {
    if (conv.groups == 1 && allEqual(kernel, 1) && !conv.window.isStrided() && x.count == y.count)
      addProduct({x.data, x.count, x.channels}, {weights.as<float>().data(), y.channels, x.channels}, x.channels,
                 y.data, y.channels);
    else if (conv.groups == x.channels && conv.groups == y.channels)
      convolveDepthwise(x, weights, slider, y);
    else
      convolvePatches(x, weights, conv.groups, slider, y);
  }
  y.store(conv.activation, conv.layout, result);
}

void convolve(const ConvTranspose& conv, Tensors inputs, Tensor& result) {
  const Pixels x = Pixels::of(inputs[0], conv.layout);
  const Pixels y = Pixels::like(result, conv.layout);
  Slider slider(conv.window, kernelOf(inputs[1].type()), y, x);
  y.fillWithBias(inputs);
  if (x.count > 0 && y.count > 0) spreadPatches(x, inputs[1].converted(DType::Float32), conv.groups, slider, y);
  y.store(conv.activation, conv.layout, result);
}

void pool(const Pool& pool, const Tensor& input, Tensor& result) {
  const Pixels x = Pixels::of(input, pool.layout);
  const Pixels y = Pixels::like(result, pool.layout);
  Slider slider(pool.window, pool.kernel, x, y);
  const auto channels = static_cast<size_t>(y.channels);
  for (int64_t position = 0; position < y.count; ++position) {
    const std::vector<Slider::Tap>& taps = slider.tapsAt(position);
    float* __restrict out = y[position];
    std::fill_n(out, channels, pool.kind == Pool::Max ? std::numeric_limits<float>::lowest() : 0);
    for (const Slider::Tap& tap : taps) {
      const float* values = x[tap.pixel];
      if (pool.kind == Pool::Max)
        for (size_t channel = 0; channel < channels; ++channel) out[channel] = std::max(out[channel], values[channel]);
      else
        for (size_t channel = 0; channel < channels; ++channel) out[channel] += values[channel];
    }
    if (pool.kind == Pool::Max || taps.empty()) continue;
    const auto divisor = pool.countsPadding ? static_cast<float>(slider.paddedTaps()) : static_cast<float>(taps.size());
    for (size_t channel = 0; channel < channels; ++channel) out[channel] /= divisor;
  }
  y.store(pool.activation, pool.layout, result);
}

}  // namespace ferry
