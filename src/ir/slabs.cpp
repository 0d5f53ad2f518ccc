#include "ir/slabs.h"

#include <algorithm>

#include "base/error.h"
#include "ir/view.h"

namespace ferry {
namespace {

// Reading this much in vain costs about as much as one more call to the host.
constexpr int64_t negligibleBytes = 8 << 10;

class SlabSource final : public Source {
 public:
  SlabSource(int64_t size, int64_t rowCount, int64_t slabBytes, Constant::Rows rows)
      : size_(size),
        rowCount_(rowCount),
        rowBytes_(size == 0 ? 1 : size / rowCount),
        slabRows_(std::max<int64_t>(slabBytes / rowBytes_, 1)),
        rows_(std::move(rows)) {}

  uint64_t size() const override { return size_; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    while (!out.empty()) {
      const int64_t begin = static_cast<int64_t>(offset) / rowBytes_ / slabRows_ * slabRows_;
      if (begin != slabBegin_) make(begin);
      const auto available = slab_.bytes().subspan(offset - (begin * rowBytes_));
      const size_t count = std::min(available.size(), out.size());
      std::copy_n(available.data(), count, out.data());
      if (count == available.size()) drop();
      offset += count;
      out = out.subspan(count);
    }
  }

 private:
  void make(int64_t begin) const {
    drop();
    const int64_t end = std::min(begin + slabRows_, rowCount_);
    slab_ = rows_(begin, end);
    ensure(std::ssize(slab_.bytes()) == (end - begin) * rowBytes_, "a recipe for weights gave ", slab_.type());
    slabBegin_ = begin;
  }

  void drop() const {
    slab_ = {};
    slabBegin_ = -1;
  }

  int64_t size_;
  int64_t rowCount_;
  int64_t rowBytes_;
  int64_t slabRows_;
  Constant::Rows rows_;
  mutable Tensor slab_;
  mutable int64_t slabBegin_ = -1;
};

int64_t widestAxis(const Ints& shape, const View& view) {
  const auto stride = [&](int64_t axis) { return shape[axis] > 1 ? std::abs(view.strides[axis]) : -1; };
  return std::ranges::max(sequence(0, std::ssize(shape)), {}, stride);
}

// A slab of a transposed matrix draws on every row of the source. So the number of slabs must not grow with the matrix,
// for as long as memory allows.
int64_t scatteredSlabBytes(int64_t wholeBytes) { return std::clamp<int64_t>(wholeBytes / 16, 16 << 20, 256 << 20); }

// Whether each index of the axis draws on one range of the source, and on all of it.
bool isMadeOfRuns(Ints shape, const View& view, int64_t axis) {
  shape[axis] = 1;
  const Extent run = extentOf(shape, view);
  return run.last - run.first + 1 == product(shape);
}

// Reads the runs side by side, and only then rearranges them: copying each by itself would miss the cache at every
// element.
void gatherRuns(const Source& storage, const Ints& shape, int64_t axis, View from, const Tensor& target,
                const View& to) {
  const int64_t size = byteSize(target.dtype());
  Ints one = shape;
  one[axis] = 1;
  const int64_t first = extentOf(one, from).first;
  const int64_t length = product(one);
  const Tensor runs(target.dtype(), {shape[axis], length});
  for (int64_t index = 0; index < shape[axis]; ++index)
    storage.read((first + (index * from.strides[axis])) * size,
                 runs.bytes().subspan(index * length * size, length * size));
  from.offset -= first;
  from.strides[axis] = length;
  copyElements(shape, size, runs.bytes().data(), from, target.bytes().data(), to);
}

// Halves the box until the range that it draws on is small and mostly wanted, then reads that range in one go.
void gather(const Source& storage, Ints shape, View from, const Tensor& target, View to) {
  const int64_t size = byteSize(target.dtype());
  const Extent extent = extentOf(shape, from);
  const int64_t span = extent.last - extent.first + 1;
  if (span * size <= negligibleBytes || (span * size <= cacheFriendlyBytes && span <= 4 * product(shape))) {
    const Tensor range(target.dtype(), {span});
    storage.read(extent.first * size, range.bytes());
    from.offset -= extent.first;
    return copyElements(shape, size, range.bytes().data(), from, target.bytes().data(), to);
  }
  const int64_t axis = widestAxis(shape, from);
  const bool hasWideGaps = std::abs(from.strides[axis]) * size > negligibleBytes;
  if (hasWideGaps && product(shape) * size <= cacheFriendlyBytes && isMadeOfRuns(shape, from, axis))
    return gatherRuns(storage, shape, axis, from, target, to);
  const int64_t whole = shape[axis];
  shape[axis] = whole / 2;
  gather(storage, shape, from, target, to);
  from.offset += shape[axis] * from.strides[axis];
  to.offset += shape[axis] * to.strides[axis];
  shape[axis] = whole - shape[axis];
  gather(storage, std::move(shape), std::move(from), target, std::move(to));
}

}  // namespace

SourcePtr slabSource(int64_t size, int64_t rowCount, int64_t slabBytes, Constant::Rows rows) {
  return std::make_shared<SlabSource>(size, rowCount, slabBytes, std::move(rows));
}

SourcePtr viewSource(SourcePtr storage, DType dtype, Ints shape, View view) {
  while (shape.size() > 1 && shape[0] == 1) {
    shape.erase(shape.begin());
    view.strides.erase(view.strides.begin());
  }
  const auto rows = [storage = std::move(storage), dtype, shape, view](int64_t begin, int64_t end) {
    Ints box = shape;
    box[0] = end - begin;
    Tensor slab(dtype, box);
    gather(*storage, box, {view.strides, view.offset + (begin * view.strides[0])}, slab, {denseStrides(box)});
    return slab;
  };
  const int64_t size = product(shape) * byteSize(dtype);
  const int64_t slabBytes = widestAxis(shape, view) == 0 ? cacheFriendlyBytes : scatteredSlabBytes(size);
  return slabSource(size, shape[0], slabBytes, rows);
}

}  // namespace ferry
