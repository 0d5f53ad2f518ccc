// Elements in memory, densely packed. Copies share them; only a kernel writes, and only to its own results.
#pragma once

#include <span>

#include "base/source.h"
#include "ir/type.h"

namespace ferry {

// Where the elements of a result lie in a source: index i is element offset + sum(i[axis] * strides[axis]).
struct View {
  Ints strides;
  int64_t offset = 0;
};

class Tensor {
 public:
  Tensor() = default;
  // The elements start out undefined.
  Tensor(Element element, Ints shape);
  static Tensor zeros(Element element, Ints shape);
  // The values are the stored ones, also for a quantized element. One value fills the whole tensor.
  static Tensor ofInts(Element element, Ints shape, const Ints& values);
  static Tensor ofReals(Element element, Ints shape, const std::vector<double>& values);

  const Element& element() const { return element_; }
  DType dtype() const { return element_.dtype; }
  const Ints& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  int64_t count() const { return count_; }
  Type type() const { return {element_, shapeOf(shape_)}; }

  std::span<std::byte> bytes() const { return {data_.get(), static_cast<size_t>(count_ * byteSize(dtype()))}; }
  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data_.get()), static_cast<size_t>(count_)};
  }
  // The stored values, widened.
  Ints ints() const;
  std::vector<double> reals() const;

  // The same bytes under another type of the same size.
  Tensor relabelled(Element element, Ints shape) const;
  Tensor reshaped(Ints shape) const { return relabelled(element_, std::move(shape)); }
  // Quantized elements are read and written as the real numbers they stand for, rounding halves to even.
  // Otherwise floats truncate and saturate to integers, and integers wrap.
  Tensor converted(const Element& to) const;

 private:
  Element element_;
  Ints shape_{0};
  int64_t count_ = 0;
  std::shared_ptr<std::byte[]> data_;  // NOLINT(*-avoid-c-arrays): the standard's spelling for a shared array
};

// The one loop behind Transpose, Slice, Broadcast, Tile, Concat and Pad: for each index within `shape`, copies one
// element.
void copyElements(const Ints& shape, int64_t elementSize, const std::byte* source, const View& from, std::byte* target,
                  const View& to);

// A dense tensor of `shape` gathered from `source`.
Tensor viewed(const Tensor& source, const Ints& shape, const View& view);

// The view that repeats a dense tensor of shape `from` to fill `to`, as NumPy broadcasts.
View broadcastView(const Ints& from, const Ints& to);

}  // namespace ferry
