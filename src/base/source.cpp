#include "base/source.h"

#include <algorithm>
#include <limits>
#include <map>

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

// Small constants lie between the large ones and are read again and again, so one window would not do.
class BufferedSource final : public Source {
 public:
  explicit BufferedSource(SourcePtr inner) : inner_(std::move(inner)) {}
  uint64_t size() const override { return inner_->size(); }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    // The rows of a matrix that is being transposed lie far apart, so a block for each would be read in vain.
    const bool isRow = out.size() >= shortestRow && !blocks_.contains(offset / blockSize);
    if (out.size() >= blockSize || isRow) return inner_->read(offset, out);
    while (!out.empty()) {
      const auto available = std::span(block(offset / blockSize)).subspan(offset % blockSize);
      const size_t count = std::min(available.size(), out.size());
      std::copy_n(available.data(), count, out.data());
      offset += count;
      out = out.subspan(count);
    }
  }

 private:
  const Bytes& block(uint64_t index) const {
    if (const auto known = blocks_.find(index); known != blocks_.end()) return known->second;
    if (blocks_.size() == mostBlocks) blocks_.clear();
    Bytes bytes = readBytes(*inner_, index * blockSize, std::min<uint64_t>(blockSize, size() - (index * blockSize)));
    return blocks_[index] = std::move(bytes);
  }

  static constexpr size_t blockSize = 16 << 10;
  static constexpr size_t shortestRow = 1 << 10;
  static constexpr size_t mostBlocks = 512;
  SourcePtr inner_;
  mutable std::map<uint64_t, Bytes> blocks_;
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
