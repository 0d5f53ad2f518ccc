#include "base/source.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace ferry {
namespace {

void checkRange(const Source& source, uint64_t offset, uint64_t size) {
  if (offset <= source.size() && size <= source.size() - offset) return;
  invalid("the file is truncated or damaged: ", size, " bytes at offset ", offset, " do not fit in ", source.size());
}

class MemorySource final : public Source {
 public:
  explicit MemorySource(Bytes bytes) : bytes_(std::move(bytes)) {}
  uint64_t size() const override { return bytes_.size(); }
  void read(uint64_t offset, std::span<std::byte> out) const override {
    std::copy_n(bytes_.data() + offset, out.size(), out.data());
  }

 private:
  Bytes bytes_;
};

class RangeSource final : public Source {
 public:
  RangeSource(SourcePtr whole, uint64_t offset, uint64_t size)
      : whole_(std::move(whole)), offset_(offset), size_(size) {}
  uint64_t size() const override { return size_; }
  void read(uint64_t offset, std::span<std::byte> out) const override { whole_->read(offset_ + offset, out); }

 private:
  SourcePtr whole_;
  uint64_t offset_;
  uint64_t size_;
};

class BufferedSource final : public Source {
 public:
  explicit BufferedSource(SourcePtr inner) : inner_(std::move(inner)) {}
  uint64_t size() const override { return inner_->size(); }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    if (offset < start_ || offset + out.size() > start_ + window_.size()) {
      if (out.size() >= windowSize / 2) return inner_->read(offset, out);
      Bytes next = std::exchange(window_, {});  // a failed read must not leave a half-filled window
      next.resize(std::min<uint64_t>(windowSize, size() - offset));
      inner_->read(offset, next);
      window_ = std::move(next);
      start_ = offset;
    }
    std::copy_n(window_.data() + (offset - start_), out.size(), out.data());
  }

 private:
  static constexpr size_t windowSize = 32 << 10;
  SourcePtr inner_;
  mutable uint64_t start_ = 0;
  mutable Bytes window_;
};

}  // namespace

SourcePtr memorySource(Bytes bytes) { return std::make_shared<MemorySource>(std::move(bytes)); }

SourcePtr memorySource(std::string_view bytes) {
  const auto view = std::as_bytes(std::span(bytes));
  return memorySource(Bytes(view.begin(), view.end()));
}

SourcePtr rangeOf(SourcePtr source, uint64_t offset, uint64_t size) {
  checkRange(*source, offset, size);
  if (size == source->size()) return source;
  return std::make_shared<RangeSource>(std::move(source), offset, size);
}

SourcePtr buffered(SourcePtr source) { return std::make_shared<BufferedSource>(std::move(source)); }

Bytes readBytes(const Source& source, uint64_t offset, uint64_t size) {
  checkRange(source, offset, size);
  Bytes bytes(memorySize(size));
  source.read(offset, bytes);
  return bytes;
}

std::string readString(const Source& source, uint64_t offset, uint64_t size) {
  checkRange(source, offset, size);
  std::string bytes(memorySize(size), '\0');
  source.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

size_t memorySize(uint64_t size) {
  if (size > std::numeric_limits<int32_t>::max())
    fail(ErrorCode::TooLarge, size, " bytes are too many to hold in memory at once");
  return static_cast<size_t>(size);
}

}  // namespace ferry
