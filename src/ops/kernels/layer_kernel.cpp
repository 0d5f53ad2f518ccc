#include "ops/kernels/layer_kernel.h"

#include <algorithm>

#include "ops/kernels/winograd_kernel.h"
#include "ops/linear.h"

namespace ferry {
namespace {

// Where a tap's input and its factors are, in floats.
struct DepthwiseTap {
  ptrdiff_t value;
  ptrdiff_t factor;
};

// `Count` vectors of channels at one position. Each of their sums is a chain of its own, so that they overlap.
template <class Real, ptrdiff_t Count>
[[gnu::always_inline]] inline void sumTaps(std::span<const DepthwiseTap> taps, const float* values,
                                           const float* factors, FloatClamp clamp, float* out) {
  const auto at = [](const float* first, ptrdiff_t index) {
    if constexpr (std::is_same_v<Real, float>)
      return first[index];
    else
      return lanesAt(first + (index * laneCount));
  };
  Real sums[Count];
  for (ptrdiff_t i = 0; i < Count; ++i) sums[i] = at(factors, i);
#pragma clang loop unroll(disable) vectorize(disable)
  for (const DepthwiseTap& tap : taps)
    for (ptrdiff_t i = 0; i < Count; ++i) sums[i] += at(values + tap.value, i) * at(factors + tap.factor, i);
  for (ptrdiff_t i = 0; i < Count; ++i) {
    if constexpr (std::is_same_v<Real, float>)
      out[i] = clamp(sums[i]);
    else
      lanesAt(out + (i * laneCount)) = clamp(sums[i]);
  }
}

[[gnu::noinline]] void sumStretch(const Slider::Stretch& stretch, std::span<const DepthwiseTap> taps, const Pixels& x,
                                  const float* factors, FloatClamp clamp, float* out) {
  const auto channels = static_cast<ptrdiff_t>(x.channels);
  const float* values = x[stretch.pixel];
  for (ptrdiff_t i = 0; i < stretch.count; ++i, out += channels) {
    const float* first = values + (i * stretch.step * channels);
    ptrdiff_t done = 0;
    for (; done + (4 * laneCount) <= channels; done += 4 * laneCount)
      sumTaps<Lanes, 4>(taps, first + done, factors + done, clamp, out + done);
    for (; done + (2 * laneCount) <= channels; done += 2 * laneCount)
      sumTaps<Lanes, 2>(taps, first + done, factors + done, clamp, out + done);
    for (; done < channels; ++done) sumTaps<float, 1>(taps, first + done, factors + done, clamp, out + done);
  }
}

void convolveDepthwise(const Pixels& x, const Tensor& byTap, Slider& slider, FloatClamp clamp, const Pixels& y) {
  const auto channels = static_cast<ptrdiff_t>(y.channels);
  std::vector<DepthwiseTap> taps;
  for (int64_t position = 0; position < y.count;) {
    const Slider::Stretch stretch = slider.stretchAt(position, y.count);
    taps.clear();
    for (const Slider::Tap& tap : stretch.taps) taps.push_back({tap.offset * channels, (1 + tap.index) * channels});
    sumStretch(stretch, taps, x, byTap.as<float>().data(), clamp, y[position]);
    position += stretch.count;
  }
}

// Most runs are too short to repay a call of memcpy.
void copyRun(const float* from, ptrdiff_t count, float* to) {
  if (count < laneCount) {
    for (ptrdiff_t i = 0; i < laneCount; ++i)
      if (i < count) to[i] = from[i];
    return;
  }
  for (ptrdiff_t i = 0; i < count; i += laneCount) {
    const ptrdiff_t at = std::min(i, count - laneCount);
    lanesAt(to + at) = lanesAt(from + at);
  }
}

// One row of `patches` for each position of the stretch, from `inputs` channels that start at `values`.
[[gnu::noinline]] void gatherStretch(const Slider::Stretch& stretch, const float* values, ptrdiff_t channels,
                                     ptrdiff_t inputs, float* patches, ptrdiff_t depth) {
  const std::span<const Slider::Tap> taps = stretch.taps;
  if (std::ssize(taps) * inputs < depth) std::fill_n(patches, stretch.count * depth, 0.0F);
  for (ptrdiff_t first = 0, end = 1; first < std::ssize(taps); first = end++) {
    const auto adjoins = [&](ptrdiff_t tap) {
      return taps[tap].index == taps[tap - 1].index + 1 && taps[tap].offset == taps[tap - 1].offset + 1;
    };
    while (inputs == channels && end < std::ssize(taps) && adjoins(end)) ++end;
    const float* from = values + ((stretch.pixel + taps[first].offset) * channels);
    float* to = patches + (taps[first].index * inputs);
    for (ptrdiff_t i = 0; i < stretch.count; ++i)
      copyRun(from + (i * stretch.step * channels), (end - first) * inputs, to + (i * depth));
  }
}

}  // namespace

bool PackedLayer::suits(const Op& op, const Type& weights) {
  const auto* product = op.as<MatMul>();
  return op.as<Conv>() || op.as<Dense>() || (product && !product->transposeA && weights.rank() == 2);
}

PackedLayer::PackedLayer(Op op, const Type& input, Tensors parameters, Accuracy accuracy) : op_(std::move(op)) {
  for (const Tensor& parameter : parameters) parameters_.emplace_back(DType::Float32, shapeOf(parameter.shape()));
  const Tensor weights = parameters[0].converted(DType::Float32);
  const float* data = weights.as<float>().data();
  const Ints& shape = weights.shape();
  const auto isRough = [&](int64_t depth) { return accuracy == Accuracy::Rough && depth <= RoughMatrix::mostDepth; };
  if (const auto* product = op_.as<MatMul>(); product && !product->transposeB) {
    if (isRough(shape[0])) {
      const Tensor rows = viewed(weights, {shape[1], shape[0]}, {{1, shape[1]}});
      roughMatrices_.emplace_back(MatrixRows{rows.as<float>().data(), shape[1], shape[0]}, shape[0]);
    } else {
      matrices_.emplace_back(MatrixRows{data, shape[1], 1}, shape[0], shape[1]);
    }
    return;
  }
  const int64_t outputs = shape[0];
  const int64_t depth = product({shape.begin() + 1, shape.end()});
  const Tensor bias = parameters.size() > 1 ? parameters[1].converted(DType::Float32) : Tensor::zeros({}, {outputs});
  const auto* conv = op_.as<Conv>();
  const int64_t groups = conv ? conv->groups : 1;
  if (groups > 1 && groups == outputs && shape.back() == 1) {
    method_ = Method::Depthwise;
    byTap_ = Tensor(DType::Float32, {1 + depth, outputs});
    std::ranges::copy(bias.bytes(), byTap_.bytes().begin());
    copyElements({depth, outputs}, sizeof(float), weights.bytes().data(), {{1, depth}}, byTap_.bytes().data(),
                 {{outputs, 1}, outputs});
  } else if (conv && accuracy != Accuracy::Full && suitsWinograd(*conv, input, shape)) {
    method_ = Method::Winograd;
    matrices_ = winogradFilters(weights, bias);
  } else {
    if (conv) method_ = Method::Patches;
    const int64_t share = outputs / groups;
    for (int64_t first = 0; first < outputs; first += share) {
      const MatrixRows rows{data + (first * depth), share, depth};
      if (isRough(depth))
        roughMatrices_.emplace_back(rows, depth, bias.as<float>().data() + first);
      else
        matrices_.emplace_back(rows, depth, 1, bias.as<float>().data() + first);
    }
  }
}

Tensor PackedLayer::operator()(const Tensor& input) const {
  const Tensor x = input.converted(DType::Float32);
  const Ints shape = fixedSizes(op_.infer(joined(Types{x.type()}, parameters_))[0].shape());
  if (const auto* conv = op_.as<Conv>()) {
    const Pixels y = Pixels::like(shape, conv->layout);
    if (y.count > 0) convolve(*conv, Pixels::of(x, conv->layout), y);
    return y.in(conv->layout);
  }
  const Pixels y(Tensor(DType::Float32, shape));
  if (y.count > 0)
    multiply(0, {x.as<float>().data(), y.count, x.shape().back()}, y.data, y.channels,
             activationOf(op_).value_or(Clamp()));
  return y.tensor;
}

void PackedLayer::multiply(size_t group, MatrixRows a, float* result, int64_t resultStride, FloatClamp clamp) const {
  if (roughMatrices_.empty())
    matrices_[group].multiply(a, result, resultStride, clamp);
  else
    roughMatrices_[group].multiply(a, result, resultStride, clamp);
}

void PackedLayer::convolve(const Conv& conv, const Pixels& x, const Pixels& y) const {
  if (method_ == Method::Winograd) return convolveByWinograd(conv, matrices_, x, y);
  const Ints kernel = kernelOf(parameters_[0]);
  if (method_ == Method::Patches && conv.groups == 1 && allEqual(kernel, 1) && !conv.window.isStrided() &&
      x.count == y.count)
    return multiply(0, {x.data, x.count, x.channels}, y.data, y.channels, conv.activation);
  Slider slider(conv.window, kernel, x, y);
  if (method_ == Method::Depthwise)
    convolveDepthwise(x, byTap_, slider, conv.activation, y);
  else
    convolvePatches(conv, x, slider, y);
}

void PackedLayer::convolvePatches(const Conv& conv, const Pixels& x, Slider& slider, const Pixels& y) const {
  // Patches are gathered this many floats at a time, so that they are still in the cache when they are multiplied.
  constexpr int64_t blockElements = 48 << 10;
  constexpr int64_t fewestRows = 64;
  const int64_t inputs = x.channels / conv.groups;
  const int64_t outputs = y.channels / conv.groups;
  const int64_t depth = product(kernelOf(parameters_[0])) * inputs;
  const int64_t block =
      std::min(std::max<int64_t>(blockElements / (1 + depth) / laneCount * laneCount, fewestRows), y.count);
  const Pixels patches(Tensor(DType::Float32, {block, depth}));
  for (int64_t first = 0; first < y.count; first += block) {
    const int64_t count = std::min(block, y.count - first);
    for (int64_t group = 0; group < conv.groups; ++group) {
      for (int64_t row = 0; row < count;) {
        const Slider::Stretch stretch = slider.stretchAt(first + row, first + count);
        gatherStretch(stretch, x.data + (group * inputs), x.channels, inputs, patches[row], depth);
        row += stretch.count;
      }
      multiply(group, {patches.data, count, depth}, y[first] + (group * outputs), y.channels, conv.activation);
    }
  }
}

int64_t PackedLayer::byteCount() const {
  int64_t bytes = std::ssize(byTap_.bytes());
  for (const PackedMatrix& matrix : matrices_) bytes += matrix.byteCount();
  for (const RoughMatrix& matrix : roughMatrices_) bytes += matrix.byteCount();
  return bytes;
}

}  // namespace ferry
