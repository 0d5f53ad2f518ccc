#include "ops/kernels/rough_matrix_kernel.h"

#include <algorithm>
#include <array>

#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#endif

namespace ferry {
namespace {

// Each lane holds two int16, or a sum of their products.
using Words [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = int32_t;
using Bits [[gnu::vector_size(16)]] = uint32_t;

constexpr ptrdiff_t tileRows = laneCount;
constexpr ptrdiff_t panelVectors = 2;
constexpr ptrdiff_t panelWidth = panelVectors * laneCount;
// This many elements of the first factor stay in the second-level cache while the panels go by.
constexpr int64_t blockElements = 96 << 10;

[[gnu::always_inline]] inline Words dotPairs(Words a, Words b) {
#ifdef __wasm_simd128__
  return wasm_i32x4_dot_i16x8(a, b);
#else
  const auto low = [](Words pairs) { return reinterpret_cast<Words>(reinterpret_cast<Bits>(pairs) << 16) >> 16; };
  return reinterpret_cast<Words>(reinterpret_cast<Bits>(low(a) * low(b)) +
                                 reinterpret_cast<Bits>((a >> 16) * (b >> 16)));
#endif
}

// Without the sign, so that the sums of rows that are not finite may wrap.
[[gnu::always_inline]] inline void accumulate(Bits& sums, Words terms) { sums += reinterpret_cast<Bits>(terms); }

template <class Vector>
[[gnu::always_inline]] inline std::array<Vector, laneCount> transposed(const std::array<Vector, laneCount>& rows) {
  const Vector a = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
  const Vector b = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
  const Vector c = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
  const Vector d = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
  return {__builtin_shufflevector(a, b, 0, 1, 4, 5), __builtin_shufflevector(a, b, 2, 3, 6, 7),
          __builtin_shufflevector(c, d, 0, 1, 4, 5), __builtin_shufflevector(c, d, 2, 3, 6, 7)};
}

// Rows are rounded eight elements at a time, of which the first four pair with the others.
constexpr ptrdiff_t group = 2 * laneCount;
ptrdiff_t pairsOf(int64_t depth) { return static_cast<ptrdiff_t>((depth + group - 1) / group * laneCount); }

// Four rows, whose last group is filled with zeros. The last row of a matrix stands in for those beyond it.
class Quad {
 public:
  Quad(MatrixRows matrix, int64_t first, int64_t depth) : whole_(depth / group * group), depth_(depth) {
    for (ptrdiff_t row = 0; row < tileRows; ++row) {
      rows_[row] = matrix.data + (std::min(first + row, matrix.count - 1) * matrix.stride);
      for (ptrdiff_t i = 0; i < group && whole_ < depth_; ++i)
        ends_[row][i] = whole_ + i < depth_ ? rows_[row][whole_ + i] : 0;
    }
  }

  // Writes the rows' scales and then their pairs, as vectors that lie `step` apart.
  void round(Words* out, ptrdiff_t step) const {
    constexpr float norm = 32700;           // leaves room for the rounding of the norm itself
    constexpr float leastSquares = 1e-30F;  // spares a row of zeros a division by zero
    constexpr float rounder = 0x1.8p23F;    // adding it leaves the nearest integer in the low bits
    std::array<Lanes, tileRows> squares{};
    forEachGroup([&](const Rows& rows, ptrdiff_t at) {
      for (ptrdiff_t row = 0; row < tileRows; ++row) {
        const Lanes low = lanesAt(rows[row] + at);
        const Lanes high = lanesAt(rows[row] + at + laneCount);
        squares[row] += (low * low) + (high * high);
      }
    });
    squares = transposed(squares);
    const Lanes norms = __builtin_elementwise_sqrt(squares[0] + squares[1] + squares[2] + squares[3] + leastSquares);
    const Lanes factors = norm / norms;
    *out = reinterpret_cast<Words>(norms * (1 / norm));
    forEachGroup([&](const Rows& rows, ptrdiff_t at) {
      std::array<Bits, tileRows> pairs;
      for (ptrdiff_t row = 0; row < tileRows; ++row) {
        const auto low = reinterpret_cast<Bits>((lanesAt(rows[row] + at) * factors[row]) + rounder);
        const auto high = reinterpret_cast<Bits>((lanesAt(rows[row] + at + laneCount) * factors[row]) + rounder);
        pairs[row] = (low & 0xFFFFU) | (high << 16);
      }
      for (const Bits& pair : transposed(pairs)) *(out += step) = reinterpret_cast<Words>(pair);
    });
  }

 private:
  using Rows = std::array<const float*, tileRows>;

  template <class Visit>
  [[gnu::always_inline]] void forEachGroup(Visit visit) const {
    const Rows rows = rows_;
    for (ptrdiff_t at = 0, end = whole_; at < end; at += group) visit(rows, at);
    if (whole_ < depth_) visit(Rows{ends_[0].data(), ends_[1].data(), ends_[2].data(), ends_[3].data()}, 0);
  }

  Rows rows_;
  std::array<std::array<float, group>, tileRows> ends_;
  ptrdiff_t whole_;
  ptrdiff_t depth_;
};

[[gnu::noinline]] void roundQuad(MatrixRows matrix, int64_t first, int64_t depth, Words* out, ptrdiff_t step) {
  Quad(matrix, first, depth).round(out, step);
}

// As for floats, a larger tile or an unrolled loop would spill registers.
[[gnu::noinline]] void multiplyTile(const Words* quad, const Words* panel, ptrdiff_t pairs, const FloatClamp& clamp,
                                    float* result, ptrdiff_t resultStride) {
  Bits left[tileRows]{};
  Bits right[tileRows]{};
  const Words* factors = quad + 1;
  const Words* columns = panel + (2 * panelVectors);
#pragma clang loop unroll(disable)
  for (const Words* end = factors + pairs; factors != end; ++factors, columns += panelVectors)
    for (ptrdiff_t row = 0; row < tileRows; ++row) {
      const Words factor = Words{} + reinterpret_cast<const int32_t*>(factors)[row];
      accumulate(left[row], dotPairs(columns[0], factor));
      accumulate(right[row], dotPairs(columns[1], factor));
    }
  for (ptrdiff_t row = 0; row < tileRows; ++row) {
    const float rowScale = reinterpret_cast<Lanes>(*quad)[row];
    const auto finish = [&](Bits sums, ptrdiff_t half) {
      const Lanes scales = reinterpret_cast<Lanes>(panel[panelVectors + half]) * rowScale;
      const Lanes products = __builtin_convertvector(reinterpret_cast<Words>(sums), Lanes) * scales;
      lanesAt(result + (row * resultStride) + (half * laneCount)) =
          clamp(products + reinterpret_cast<Lanes>(panel[half]));
    };
    finish(left[row], 0);
    finish(right[row], 1);
  }
}

Words* wordsOf(const Tensor& tensor) { return reinterpret_cast<Words*>(tensor.bytes().data()); }

}  // namespace

RoughMatrix::RoughMatrix(MatrixRows rows, int64_t depth, const float* bias)
    : count_(rows.count),
      depth_(depth),
      panels_(DType::Int32, {(rows.count + panelWidth - 1) / panelWidth, 2 + pairsOf(depth), panelWidth}) {
  Words* panel = wordsOf(panels_);
  for (int64_t first = 0; first < count_; first += panelWidth, panel += (2 + pairsOf(depth)) * panelVectors)
    for (ptrdiff_t half = 0; half < panelVectors; ++half) {
      const int64_t row = first + (half * laneCount);
      Lanes biases{};
      for (ptrdiff_t lane = 0; bias && lane < laneCount && row + lane < count_; ++lane) biases[lane] = bias[row + lane];
      panel[half] = reinterpret_cast<Words>(biases);
      roundQuad(rows, row, depth, panel + panelVectors + half, panelVectors);
    }
}

void RoughMatrix::multiply(MatrixRows a, float* result, int64_t resultStride, FloatClamp clamp) const {
  // A block's results are written a panel at a time, so its rows are few enough to stay in the cache too.
  const int64_t mostRows = std::clamp<int64_t>(blockElements / (1 + depth_), 4 * tileRows, 16 * tileRows);
  const int64_t block = mostRows / tileRows * tileRows;
  const ptrdiff_t pairs = pairsOf(depth_);
  const auto stride = static_cast<ptrdiff_t>(resultStride);
  const Tensor rounded(DType::Int32, {block / tileRows, 1 + pairs, tileRows});
  Words* const quads = wordsOf(rounded);
  std::array<float, tileRows * panelWidth> spare{};
  for (int64_t first = 0; first < a.count; first += block) {
    const auto rowCount = static_cast<ptrdiff_t>(std::min(block, a.count - first));
    for (ptrdiff_t row = 0; row < rowCount; row += tileRows)
      roundQuad(a, first + row, depth_, quads + (row / tileRows * (1 + pairs)), 1);
    const Words* panel = wordsOf(panels_);
    for (int64_t column = 0; column < count_; column += panelWidth, panel += (2 + pairs) * panelVectors) {
      const auto width = static_cast<ptrdiff_t>(std::min<int64_t>(panelWidth, count_ - column));
      const Words* quad = quads;
      float* corner = result + (first * resultStride) + column;
      for (ptrdiff_t row = 0; row < rowCount; row += tileRows, quad += 1 + pairs) {
        if (width == panelWidth && row + tileRows <= rowCount) {
          multiplyTile(quad, panel, pairs, clamp, corner + (row * stride), stride);
          continue;
        }
        multiplyTile(quad, panel, pairs, clamp, spare.data(), panelWidth);
        for (ptrdiff_t i = 0; i < std::min(tileRows, rowCount - row); ++i)
          std::copy_n(spare.data() + (i * panelWidth), width, corner + ((row + i) * stride));
      }
    }
  }
}

}  // namespace ferry
