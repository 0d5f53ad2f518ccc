// Plain values on their way from one instance of this program to another. They are taken in the order they were put.
#pragma once

#include <cstring>

#include "base/error.h"
#include "base/source.h"

namespace ferry {

class Parcel {
 public:
  explicit Parcel(Bytes bytes = {}) : bytes_(std::move(bytes)) {}

  std::span<std::byte> bytes() { return bytes_; }

  template <class T>
  void put(const T& value) {
    write(&value, sizeof(T));
  }
  template <class T>
  void putAll(const std::vector<T>& values) {
    put(values.size());
    write(values.data(), values.size() * sizeof(T));
  }

  template <class T>
  T take() {
    T value;
    read(&value, sizeof(T));
    return value;
  }
  template <class T>
  std::vector<T> takeAll() {
    std::vector<T> values(take<size_t>());
    read(values.data(), values.size() * sizeof(T));
    return values;
  }

 private:
  void write(const void* from, size_t size) {
    const auto* first = static_cast<const std::byte*>(from);
    bytes_.insert(bytes_.end(), first, first + size);
  }

  void read(void* to, size_t size) {
    ensure(size <= bytes_.size() - taken_, "the workers are out of step");
    if (size > 0) std::memcpy(to, bytes_.data() + taken_, size);
    taken_ += size;
  }

  Bytes bytes_;
  size_t taken_ = 0;
};

}  // namespace ferry
