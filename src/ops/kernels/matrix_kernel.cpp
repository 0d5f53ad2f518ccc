#include "ops/kernels/matrix_kernel.h"

#include <algorithm>
#include <array>

namespace ferry {
namespace {

// Eight sums, two vectors of the panel and four factors fill the registers that an engine has on x86-64. A larger tile
// spills, and so does an unrolled loop, since V8 does all of a pass's loads first.
constexpr ptrdiff_t tileRows = 4;
constexpr ptrdiff_t panelWidth = 2 * laneCount;
// This many floats of the first factor stay in the second-level cache while the panels go by.
constexpr int64_t blockElements = 48 << 10;

// One tile's rows of the first factor, and of the result.
struct Tile {
  const float* rows;
  ptrdiff_t stride;
  float* result;
  ptrdiff_t resultStride;
};

template <ptrdiff_t Rows>
[[gnu::noinline]] void multiplyTile(const Tile& tile, const float* panel, ptrdiff_t depth, const FloatClamp& clamp) {
  Lanes left[Rows];
  Lanes right[Rows];
  const float* factors[Rows];
  for (ptrdiff_t row = 0; row < Rows; ++row) {
    left[row] = lanesAt(panel);
    right[row] = lanesAt(panel + laneCount);
    factors[row] = tile.rows + (row * tile.stride);
  }
#pragma clang loop unroll(disable)
  for (const float* end = panel + (depth * panelWidth); panel != end;) {
    panel += panelWidth;
    for (ptrdiff_t row = 0; row < Rows; ++row) {
      const float factor = *factors[row]++;
      left[row] += lanesAt(panel) * factor;
      right[row] += lanesAt(panel + laneCount) * factor;
    }
  }
  for (ptrdiff_t row = 0; row < Rows; ++row) {
    float* out = tile.result + (row * tile.resultStride);
    lanesAt(out) = clamp(left[row]);
    lanesAt(out + laneCount) = clamp(right[row]);
  }
}

// `width` is less than panelWidth for the last panel alone.
void multiplyPanel(Tile tile, ptrdiff_t rowCount, const float* panel, ptrdiff_t depth, ptrdiff_t width,
                   const FloatClamp& clamp) {
  std::array<float, tileRows * panelWidth> spare{};
  while (rowCount > 0) {
    const ptrdiff_t rows = rowCount >= tileRows ? tileRows : 1;
    const auto multiply = rows == tileRows ? multiplyTile<tileRows> : multiplyTile<1>;
    if (width == panelWidth) {
      multiply(tile, panel, depth, clamp);
    } else {
      multiply({tile.rows, tile.stride, spare.data(), panelWidth}, panel, depth, clamp);
      for (ptrdiff_t row = 0; row < rows; ++row)
        std::copy_n(spare.data() + (row * panelWidth), width, tile.result + (row * tile.resultStride));
    }
    tile.rows += rows * tile.stride;
    tile.result += rows * tile.resultStride;
    rowCount -= rows;
  }
}

}  // namespace

PackedMatrix::PackedMatrix(MatrixRows rows, int64_t depth, int64_t step, const float* bias)
    : count_(rows.count),
      depth_(depth),
      panels_(DType::Float32, {(rows.count + panelWidth - 1) / panelWidth, 1 + depth, panelWidth}) {
  const auto copyRows = [&](int64_t first, int64_t panels, int64_t width) {
    const int64_t panelSize = (1 + depth) * panelWidth;
    const int64_t start = first / panelWidth * panelSize;
    copyElements({panels, depth, width}, sizeof(float), reinterpret_cast<const std::byte*>(rows.data),
                 {{panelWidth * rows.stride, step, rows.stride}, first * rows.stride}, panels_.bytes().data(),
                 {{panelSize, panelWidth, 1}, start + panelWidth});
  };
  const std::span<float> all = panels_.as<float>();
  const int64_t rest = count_ % panelWidth;
  if (rest > 0) std::ranges::fill(all.last((1 + depth) * panelWidth), 0.0F);
  copyRows(0, count_ / panelWidth, panelWidth);
  copyRows(count_ - rest, 1, rest);
  for (int64_t row = 0; row < count_; ++row)
    all[(row / panelWidth * (1 + depth) * panelWidth) + (row % panelWidth)] = bias ? bias[row] : 0;
}

void PackedMatrix::multiply(MatrixRows a, float* result, int64_t resultStride, FloatClamp clamp) const {
  const int64_t mostRows = std::max<int64_t>(blockElements / (1 + depth_), 4 * tileRows);
  const int64_t blocks = std::max<int64_t>((a.count + mostRows - 1) / mostRows, 1);
  const int64_t block = (a.count + (blocks * tileRows) - 1) / (blocks * tileRows) * tileRows;
  for (int64_t first = 0; first < a.count; first += block) {
    const float* panel = panels_.as<float>().data();
    for (int64_t column = 0; column < count_; column += panelWidth, panel += (1 + depth_) * panelWidth) {
      const Tile tile{a.data + (first * a.stride), static_cast<ptrdiff_t>(a.stride),
                      result + (first * resultStride) + column, static_cast<ptrdiff_t>(resultStride)};
      multiplyPanel(tile, std::min(block, a.count - first), panel, depth_,
                    std::min<int64_t>(panelWidth, count_ - column), clamp);
    }
  }
}

}  // namespace ferry
