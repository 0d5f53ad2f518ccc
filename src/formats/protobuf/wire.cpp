#include "formats/protobuf/wire.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace ferry::protobuf {
namespace {

constexpr size_t longestVarint = 10;

// A file of which only the start is known: it has no end, and goes on with a byte that ends any varint.
class OpenEnded final : public Source {
 public:
  explicit OpenEnded(std::string_view head) : head_(head) {}
  uint64_t size() const override { return uint64_t{1} << 48; }
  void read(uint64_t offset, std::span<std::byte> out) const override {
    for (std::byte& byte : out) {
      byte = static_cast<std::byte>(offset < head_.size() ? head_[static_cast<size_t>(offset)] : 0);
      ++offset;
    }
  }

 private:
  std::string_view head_;
};

[[noreturn]] void damagedAt(uint64_t offset) { invalid("the file is damaged near byte ", offset); }

}  // namespace

std::optional<WireField> WireReader::next() {
  if (position_ == end_) return std::nullopt;
  const uint64_t start = position_;
  const uint64_t tag = readVarint();
  if (tag < 8 || tag > UINT32_MAX) damagedAt(start);
  const auto type = static_cast<WireType>(tag & 7);
  uint64_t begin = position_;
  switch (type) {
    case WireType::Varint: readVarint(); break;
    case WireType::Fixed64: skip(8); break;
    case WireType::Fixed32: skip(4); break;
    case WireType::Delimited: {
      const uint64_t size = readVarint();
      begin = position_;
      skip(size);
      break;
    }
    default: damagedAt(start);
  }
  return WireField{static_cast<uint32_t>(tag >> 3), type, start, begin, position_};
}

uint64_t WireReader::readVarint() {
  std::array<std::byte, longestVarint> bytes{};
  file_.read(position_, std::span(bytes).first(std::min<uint64_t>(bytes.size(), end_ - position_)));
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = std::to_integer<uint64_t>(bytes[i]);
    value |= (byte & 0x7f) << (7 * i);
    if (byte >= 0x80) continue;
    skip(i + 1);
    return value;
  }
  damagedAt(position_);
}

void WireReader::skip(uint64_t count) {
  if (count > end_ - position_) {
    if (end_ < file_.size()) damagedAt(position_);
    invalid("the file is truncated: it ends after ", end_, " bytes, in a part that needs ", count - (end_ - position_),
            " more");
  }
  position_ += count;
}

std::vector<WireField> leadingFields(std::string_view head) {
  const OpenEnded file(head);
  WireReader reader(file, 0, file.size());
  std::vector<WireField> fields;
  try {
    for (uint64_t end = 0; end < head.size(); end = fields.back().end) fields.push_back(reader.next().value());
  } catch (const Error&) {
    fields.clear();
  }
  return fields;
}

void appendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void appendDelimiter(std::string& out, uint32_t number, uint64_t size) {
  appendVarint(out, uint64_t{number} << 3 | static_cast<uint64_t>(WireType::Delimited));
  appendVarint(out, size);
}

}  // namespace ferry::protobuf
