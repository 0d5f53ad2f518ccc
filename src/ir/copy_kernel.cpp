// The strided copy. Weights pass through it on their way to the output, so it has to keep up with the disk.
#include <algorithm>
#include <cstring>

#include "ir/tensor.h"

namespace ferry {
namespace {

struct Loop {
  ptrdiff_t count = 1;
  ptrdiff_t from = 0;  // strides in elements
  ptrdiff_t to = 0;
};

// Without unit axes, and with neighbours merged where both sides step through them as one.
std::vector<Loop> loopsOf(const Ints& shape, const View& from, const View& to) {
  std::vector<Loop> loops;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const Loop loop{static_cast<ptrdiff_t>(shape[axis]), static_cast<ptrdiff_t>(from.strides[axis]),
                    static_cast<ptrdiff_t>(to.strides[axis])};
    if (!loops.empty() && loops.back().from == loop.from * loop.count && loops.back().to == loop.to * loop.count)
      loops.back() = {loops.back().count * loop.count, loop.from, loop.to};
    else
      loops.push_back(loop);
  }
  if (loops.size() < 2) loops.insert(loops.begin(), 2 - loops.size(), Loop());
  // The plane that is copied in tiles should hold the axis that is contiguous in the source, too.
  const auto contiguous = std::ranges::find(loops.begin(), loops.end() - 2, 1, &Loop::from);
  std::iter_swap(contiguous, loops.end() - 2);
  return loops;
}

// Four rows of four words at a time, in vector registers. Both counts are multiples of four.
void transposeQuads(Loop rows, Loop columns, const uint32_t* source, uint32_t* destination) {
  using Quad [[gnu::vector_size(16), gnu::aligned(1)]] = uint32_t;
  constexpr ptrdiff_t band = 16;
  for (ptrdiff_t first = 0; first < columns.count; first += band)
    for (ptrdiff_t row = 0; row < rows.count; row += 4)
      for (ptrdiff_t column = first; column < std::min(first + band, columns.count); column += 4) {
        const auto in = [&](ptrdiff_t i) {
          return *reinterpret_cast<const Quad*>(source + row + ((column + i) * columns.from));
        };
        const auto out = [&](ptrdiff_t i) {
          return reinterpret_cast<Quad*>(destination + ((row + i) * rows.to) + column);
        };
        const Quad low = __builtin_shufflevector(in(0), in(1), 0, 4, 1, 5);
        const Quad high = __builtin_shufflevector(in(0), in(1), 2, 6, 3, 7);
        const Quad nextLow = __builtin_shufflevector(in(2), in(3), 0, 4, 1, 5);
        const Quad nextHigh = __builtin_shufflevector(in(2), in(3), 2, 6, 3, 7);
        *out(0) = __builtin_shufflevector(low, nextLow, 0, 1, 4, 5);
        *out(1) = __builtin_shufflevector(low, nextLow, 2, 3, 6, 7);
        *out(2) = __builtin_shufflevector(high, nextHigh, 0, 1, 4, 5);
        *out(3) = __builtin_shufflevector(high, nextHigh, 2, 3, 6, 7);
      }
}

template <class Word>
void copyPlane(Loop rows, Loop columns, const Word* source, Word* destination) {
  if constexpr (sizeof(Word) == 4) {
    if (rows.from == 1 && columns.to == 1 && rows.count >= 4 && columns.count >= 4) {
      const Loop wholeRows{rows.count / 4 * 4, rows.from, rows.to};
      const Loop wholeColumns{columns.count / 4 * 4, columns.from, columns.to};
      transposeQuads(wholeRows, wholeColumns, source, destination);
      if (rows.count % 4 != 0)
        copyPlane({rows.count % 4, rows.from, rows.to}, columns, source + wholeRows.count,
                  destination + (wholeRows.count * rows.to));
      if (columns.count % 4 != 0)
        copyPlane(wholeRows, {columns.count % 4, columns.from, columns.to},
                  source + (wholeColumns.count * columns.from), destination + wholeColumns.count);
      return;
    }
  }
  if (columns.from == 1 && columns.to == 1) {
    for (ptrdiff_t row = 0; row < rows.count; ++row)
      std::memcpy(destination + (row * rows.to), source + (row * rows.from), columns.count * sizeof(Word));
    return;
  }
  // A band of columns touches few enough cache lines that the next row finds them all again.
  const ptrdiff_t band = rows.from == 1 && rows.count > 16 ? 16 : columns.count;
  for (ptrdiff_t first = 0; first < columns.count; first += band) {
    const ptrdiff_t width = std::min(band, columns.count - first);
    for (ptrdiff_t row = 0; row < rows.count; ++row) {
      const Word* in = source + (row * rows.from) + (first * columns.from);
      Word* out = destination + (row * rows.to) + (first * columns.to);
      for (ptrdiff_t column = 0; column < width; ++column) out[column * columns.to] = in[column * columns.from];
    }
  }
}

template <class Word>
void copyLoops(std::span<const Loop> loops, const Word* source, Word* destination) {
  if (loops.size() == 2) return copyPlane(loops[0], loops[1], source, destination);
  const Loop& outer = loops[0];
  for (ptrdiff_t i = 0; i < outer.count; ++i)
    copyLoops(loops.subspan(1), source + (i * outer.from), destination + (i * outer.to));
}

}  // namespace

void copyElements(const Ints& shape, int64_t elementSize, const std::byte* source, const View& from,
                  std::byte* destination, const View& to) {
  if (contains(shape, 0)) return;
  const std::vector<Loop> loops = loopsOf(shape, from, to);
  const auto copy = [&]<class Word>(Word) {
    copyLoops<Word>(loops, reinterpret_cast<const Word*>(source) + from.offset,
                    reinterpret_cast<Word*>(destination) + to.offset);
  };
  switch (elementSize) {
    case 1: return copy(uint8_t{});
    case 2: return copy(uint16_t{});
    case 4: return copy(uint32_t{});
    default: return copy(uint64_t{});
  }
}

}  // namespace ferry
