#include "ops/kernels/window_kernel.h"

#include <algorithm>
#include <limits>

#include "ops/kernels/matrix_kernel.h"
#include "ops/kernels/sliding.h"

namespace ferry {
namespace {

void store(const Pixels& y, Clamp activation, Layout layout, Tensor& result) {
  if (!activation.isNone()) std::ranges::transform(y.tensor.as<float>(), y.data, FloatClamp(activation));
  result = y.in(layout).converted(result.element());
}

// The adjoint of a convolution: each input pixel times the weights is a patch that adds to the result.
void spreadPatches(const Pixels& x, const Tensor& weights, int64_t groups, Slider& slider, const Pixels& y) {
  constexpr int64_t blockElements = 1 << 19;
  const int64_t inputs = x.channels / groups;
  const int64_t length = weights.count() / inputs;
  const int64_t tapCount = length / y.channels;
  const int64_t share = length / groups;
  std::vector<PackedMatrix> filters;
  for (int64_t group = 0; group < groups; ++group)
    filters.emplace_back(MatrixRows{weights.as<float>().data() + (group * share * inputs), share, inputs}, inputs);

  const int64_t block = std::clamp<int64_t>(blockElements / length, 1, x.count);
  const Pixels patches(Tensor(DType::Float32, {block, length}));
  for (int64_t first = 0; first < x.count; first += block) {
    const int64_t count = std::min(block, x.count - first);
    for (int64_t group = 0; group < groups; ++group)
      filters[group].multiply({x[first] + (group * inputs), count, x.channels}, patches.data + (group * share), length);
    for (int64_t row = 0; row < count;) {
      const Slider::Stretch stretch = slider.stretchAt(first + row, first + count);
      for (ptrdiff_t i = 0; i < stretch.count; ++i, ++row)
        for (const Slider::Tap& tap : stretch.taps) {
          float* sums = y[stretch.pixel + (i * stretch.step) + tap.offset];
          for (int64_t channel = 0; channel < y.channels; ++channel)
            sums[channel] += patches[row][(channel * tapCount) + tap.index];
        }
    }
  }
}

void poolWindow(const Pool& pool, const Slider::Stretch& stretch, const float* first, ptrdiff_t channels,
                float* __restrict out) {
  std::fill_n(out, channels, pool.kind == Pool::Max ? std::numeric_limits<float>::lowest() : 0);
  for (const Slider::Tap& tap : stretch.taps) {
    const float* values = first + (tap.offset * channels);
    if (pool.kind == Pool::Max)
      for (ptrdiff_t channel = 0; channel < channels; ++channel) out[channel] = std::max(out[channel], values[channel]);
    else
      for (ptrdiff_t channel = 0; channel < channels; ++channel) out[channel] += values[channel];
  }
  if (pool.kind == Pool::Max || stretch.taps.empty()) return;
  const float divisor =
      pool.countsPadding ? static_cast<float>(stretch.paddedTaps) : static_cast<float>(stretch.taps.size());
  for (ptrdiff_t channel = 0; channel < channels; ++channel) out[channel] /= divisor;
}

}  // namespace

void convolve(const ConvTranspose& conv, Tensors inputs, Tensor& result) {
  const Pixels x = Pixels::of(inputs[0], conv.layout);
  const Pixels y = Pixels::like(result.shape(), conv.layout);
  Slider slider(conv.window, kernelOf(inputs[1].type()), y, x);
  const Tensor bias = inputs.size() > 2 ? inputs[2].converted(DType::Float32) : Tensor::zeros({}, {y.channels});
  for (int64_t pixel = 0; pixel < y.count; ++pixel) std::ranges::copy(bias.as<float>(), y[pixel]);
  if (x.count > 0 && y.count > 0) spreadPatches(x, inputs[1].converted(DType::Float32), conv.groups, slider, y);
  store(y, conv.activation, conv.layout, result);
}

void pool(const Pool& pool, const Tensor& input, Tensor& result) {
  const Pixels x = Pixels::of(input, pool.layout);
  const Pixels y = Pixels::like(result.shape(), pool.layout);
  Slider slider(pool.window, pool.kernel, x, y);
  for (int64_t position = 0; position < y.count;) {
    const Slider::Stretch stretch = slider.stretchAt(position, y.count);
    for (ptrdiff_t i = 0; i < stretch.count; ++i, ++position)
      poolWindow(pool, stretch, x[stretch.pixel + (i * stretch.step)], y.channels, y[position]);
  }
  store(y, pool.activation, pool.layout, result);
}

}  // namespace ferry
