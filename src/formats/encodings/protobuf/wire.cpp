#include "formats/encodings/protobuf/wire.h"

#include <google/protobuf/io/coded_stream.h>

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
  if (position_ + longestVarint > windowEnd_ && windowEnd_ < end_) refill();
  const char* first = window_.data() + (position_ - windowBegin_);
  std::string_view rest(first, longestVarint);
  const std::optional<uint64_t> value = takeVarint(rest);
  if (!value) damagedAt(position_);
  skip(longestVarint - rest.size());
  return *value;
}

// The zeros after the bytes end a varint that is cut short, and `skip` then tells why.
void WireReader::refill() {
  const auto count = static_cast<size_t>(std::min<uint64_t>(window_.size() - longestVarint, end_ - position_));
  file_.read(position_, std::as_writable_bytes(std::span(window_).first(count)));
  std::fill_n(window_.data() + count, longestVarint, 0);
  windowBegin_ = position_;
  windowEnd_ = position_ + count;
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

std::optional<uint64_t> takeVarint(std::string_view& bytes) {
  // Most tags and lengths are one or two bytes, which are not worth a stream.
  if (const auto first = static_cast<uint8_t>(bytes.empty() ? 0x80 : bytes[0]); first < 0x80) {
    bytes.remove_prefix(1);
    return first;
  }
  if (bytes.size() >= 2 && static_cast<uint8_t>(bytes[1]) < 0x80) {
    const uint64_t value = (bytes[0] & 0x7F) | (bytes[1] << 7);
    bytes.remove_prefix(2);
    return value;
  }
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(std::min(bytes.size(), longestVarint)));
  uint64_t value = 0;
  if (!stream.ReadVarint64(&value)) return std::nullopt;
  bytes.remove_prefix(stream.CurrentPosition());
  return value;
}

void appendVarint(std::string& out, uint64_t value) {
  std::array<uint8_t, longestVarint> bytes{};
  out.append(bytes.data(), google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data()));
}

void appendTag(std::string& out, uint32_t number, WireType type) {
  appendVarint(out, uint64_t{number} << 3 | static_cast<uint64_t>(type));
}

void appendDelimiter(std::string& out, uint32_t number, uint64_t size) {
  appendTag(out, number, WireType::Delimited);
  appendVarint(out, size);
}

void appendInteger(std::string& out, uint32_t number, uint64_t value) {
  appendTag(out, number, WireType::Varint);
  appendVarint(out, value);
}

void appendBytes(std::string& out, uint32_t number, std::string_view content) {
  appendDelimiter(out, number, content.size());
  out += content;
}

}  // namespace ferry::protobuf
