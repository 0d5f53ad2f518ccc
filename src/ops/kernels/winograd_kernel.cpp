// The transforms are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", section 4.3.
#include "ops/kernels/winograd_kernel.h"

#include <algorithm>
#include <array>

namespace ferry {
namespace {

constexpr ptrdiff_t resultSide = 4;
constexpr ptrdiff_t side = 6;
constexpr ptrdiff_t points = side * side;

// Each transform runs along one axis of a tile, for four channels at once.
using Line = std::array<Lanes, side>;

[[gnu::always_inline]] inline Line transformedFilter(Lanes a, Lanes b, Lanes c) {
  const Lanes ends = (a + c) * (-1.F / 6);
  const Lanes weighted = (a * (1.F / 24)) + (c * (1.F / 6));
  const Lanes sixth = b * (1.F / 6);
  const Lanes twelfth = b * (1.F / 12);
  return {a * 0.25F, ends - sixth, ends + sixth, weighted + twelfth, weighted - twelfth, c};
}

[[gnu::always_inline]] inline Line transformedInput(const Line& d) {
  const Lanes even = d[4] - (4.F * d[2]);
  const Lanes odd = d[3] - (4.F * d[1]);
  const Lanes nearEven = d[4] - d[2];
  const Lanes nearOdd = 2.F * (d[3] - d[1]);
  return {(4.F * (d[0] - d[2])) + nearEven, even + odd, even - odd, nearEven + nearOdd, nearEven - nearOdd,
          d[5] - d[3] - (2.F * nearOdd)};
}

[[gnu::always_inline]] inline std::array<Lanes, resultSide> transformedSums(const Line& m) {
  const Lanes near = m[1] + m[2];
  const Lanes nearGap = m[1] - m[2];
  const Lanes far = m[3] + m[4];
  const Lanes farGap = m[3] - m[4];
  return {m[0] + near + far, nearGap + (2.F * farGap), near + (4.F * far), nearGap + (8.F * farGap) + m[5]};
}

// `out` is [point, channel].
[[gnu::noinline]] void transformInputs(const std::array<const float*, points>& pixels, ptrdiff_t channels, float* out) {
  for (ptrdiff_t channel = 0; channel < channels; channel += laneCount) {
    std::array<Line, side> half;
    for (ptrdiff_t row = 0; row < side; ++row) {
      const auto at = [&](ptrdiff_t column) { return lanesAt(pixels[(row * side) + column] + channel); };
      half[row] = transformedInput({at(0), at(1), at(2), at(3), at(4), at(5)});
    }
    for (ptrdiff_t column = 0; column < side; ++column) {
      const auto at = [&](ptrdiff_t row) { return half[row][column]; };
      const Line line = transformedInput({at(0), at(1), at(2), at(3), at(4), at(5)});
      for (ptrdiff_t row = 0; row < side; ++row)
        lanesAt(out + (((row * side) + column) * channels) + channel) = line[row];
    }
  }
}

[[gnu::noinline]] void transformSums(const float* sums, ptrdiff_t channels, FloatClamp clamp,
                                     const std::array<float*, resultSide * resultSide>& pixels) {
  for (ptrdiff_t channel = 0; channel < channels; channel += laneCount) {
    std::array<std::array<Lanes, resultSide>, side> half;
    for (ptrdiff_t row = 0; row < side; ++row) {
      const auto at = [&](ptrdiff_t column) { return lanesAt(sums + (((row * side) + column) * channels) + channel); };
      half[row] = transformedSums({at(0), at(1), at(2), at(3), at(4), at(5)});
    }
    for (ptrdiff_t column = 0; column < resultSide; ++column) {
      const auto at = [&](ptrdiff_t row) { return half[row][column]; };
      const auto line = transformedSums({at(0), at(1), at(2), at(3), at(4), at(5)});
      for (ptrdiff_t row = 0; row < resultSide; ++row)
        lanesAt(pixels[(row * resultSide) + column] + channel) = clamp(line[row]);
    }
  }
}

// `filter` is [3, 3, channel], and `out` is [point, channel].
[[gnu::noinline]] void transformFilter(const float* filter, ptrdiff_t channels, float* out) {
  for (ptrdiff_t channel = 0; channel < channels; channel += laneCount) {
    std::array<Line, 3> half;
    for (ptrdiff_t row = 0; row < 3; ++row) {
      const auto at = [&](ptrdiff_t column) { return lanesAt(filter + (((row * 3) + column) * channels) + channel); };
      half[row] = transformedFilter(at(0), at(1), at(2));
    }
    for (ptrdiff_t column = 0; column < side; ++column) {
      const Line line = transformedFilter(half[0][column], half[1][column], half[2][column]);
      for (ptrdiff_t row = 0; row < side; ++row)
        lanesAt(out + (((row * side) + column) * channels) + channel) = line[row];
    }
  }
}

int64_t tilesOver(int64_t size) { return (size + resultSide - 1) / resultSide; }

// The square of pixels at a corner of an image, with `outside` for those beyond its edges.
template <class Pointer, size_t Side>
std::array<Pointer, Side * Side> squareAt(const Pixels& images, int64_t image, int64_t top, int64_t left,
                                          Pointer outside) {
  const int64_t height = images.tensor.shape()[1];
  const int64_t width = images.tensor.shape()[2];
  std::array<Pointer, Side * Side> square;
  auto next = square.begin();
  for (int64_t row = top; row < top + int64_t{Side}; ++row)
    for (int64_t column = left; column < left + int64_t{Side}; ++column) {
      const bool isInside = row >= 0 && row < height && column >= 0 && column < width;
      *next++ = isInside ? images[(((image * height) + row) * width) + column] : outside;
    }
  return square;
}

}  // namespace

bool suitsWinograd(const Conv& conv, const Type& input, const Ints& weights) {
  // With fewer channels the transforms cost more than is saved. With fewer tiles, reading the larger filters does.
  constexpr int64_t fewestChannels = 16;
  constexpr int64_t fewestTiles = 16;
  const auto isWide = [](int64_t channels) { return channels >= fewestChannels && channels % laneCount == 0; };
  if (weights.size() != 4 || weights[1] != 3 || weights[2] != 3 || !isWide(weights[0]) || !isWide(weights[3]))
    return false;
  if (conv.groups != 1 || conv.window.isStrided() || conv.window.isDilated() || !input.isRanked()) return false;
  const Ints sizes = sizesOr(spatialSizes(conv.layout, input.shape()), fewestTiles);
  return std::min(sizes[0], sizes[1]) >= resultSide && tilesOver(sizes[0]) * tilesOver(sizes[1]) >= fewestTiles;
}

std::vector<PackedMatrix> winogradFilters(const Tensor& weights, const Tensor& bias) {
  const int64_t outputs = weights.shape()[0];
  const int64_t inputs = weights.shape()[3];
  const Pixels transformed(Tensor(DType::Float32, {outputs, points * inputs}));
  for (int64_t output = 0; output < outputs; ++output)
    transformFilter(weights.as<float>().data() + (output * 9 * inputs), inputs, transformed[output]);
  // This point's sum enters every result of a tile with the factor 1, so it can carry the bias.
  constexpr ptrdiff_t biasPoint = side + 1;
  std::vector<PackedMatrix> filters;
  for (ptrdiff_t point = 0; point < points; ++point)
    filters.emplace_back(MatrixRows{transformed.data + (point * inputs), outputs, transformed.channels}, inputs, 1,
                         point == biasPoint ? bias.as<float>().data() : nullptr);
  return filters;
}

void convolveByWinograd(const Conv& conv, const std::vector<PackedMatrix>& filters, const Pixels& x, const Pixels& y) {
  constexpr int64_t block = 32;
  // Rows that are a multiple of 4 KB apart would compete for the same sets of the cache.
  constexpr int64_t skew = 16;
  const Ints& shape = y.tensor.shape();
  const int64_t across = tilesOver(shape[2]);
  const int64_t down = tilesOver(shape[1]);
  const int64_t tiles = shape[0] * down * across;
  const int64_t padTop = conv.window.padding(0, x.tensor.shape()[1], 3).first.value();
  const int64_t padLeft = conv.window.padding(1, x.tensor.shape()[2], 3).first.value();
  const Pixels inputs(Tensor(DType::Float32, {block, (points * x.channels) + skew}));
  const Pixels sums(Tensor(DType::Float32, {block, (points * y.channels) + skew}));
  const Pixels zeros(Tensor::zeros({}, {x.channels}));
  const Pixels unused(Tensor(DType::Float32, {y.channels}));

  for (int64_t first = 0; first < tiles; first += block) {
    const int64_t count = std::min(block, tiles - first);
    const auto cornerOf = [&](int64_t index) {
      const int64_t tile = first + index;
      return std::array{tile / across / down, tile / across % down * resultSide, tile % across * resultSide};
    };
    for (int64_t index = 0; index < count; ++index) {
      const auto [image, top, left] = cornerOf(index);
      transformInputs(squareAt<const float*, side>(x, image, top - padTop, left - padLeft, zeros.data), x.channels,
                      inputs[index]);
    }
    for (ptrdiff_t point = 0; point < points; ++point)
      filters[point].multiply({inputs.data + (point * x.channels), count, inputs.channels},
                              sums.data + (point * y.channels), sums.channels);
    for (int64_t index = 0; index < count; ++index) {
      const auto [image, top, left] = cornerOf(index);
      transformSums(sums[index], y.channels, conv.activation,
                    squareAt<float*, resultSide>(y, image, top, left, unused.data));
    }
  }
}

}  // namespace ferry
