// Steps through the fields of a protobuf message without reading their content. Offsets are 64-bit.
#pragma once

#include <array>
#include <optional>

#include "base/source.h"

namespace ferry::protobuf {

enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

struct WireField {
  uint32_t number;
  WireType type;
  uint64_t start;  // of its tag
  uint64_t begin;  // of its content
  uint64_t end;
};

class WireReader {
 public:
  // For the message in bytes [begin, end) of a file, which should be buffered.
  WireReader(const Source& file, uint64_t begin, uint64_t end) : file_(file), position_(begin), end_(end) {}

  // Nothing at the message's end. A field that breaks the wire format, or runs past that end, is an error.
  std::optional<WireField> next();

 private:
  uint64_t readVarint();
  void refill();
  void skip(uint64_t count);

  const Source& file_;
  uint64_t position_;
  uint64_t end_;
  // Bytes that were read ahead. An unpacked list has millions of fields of two or three bytes.
  std::array<char, 256> window_{};
  uint64_t windowBegin_ = 0;
  uint64_t windowEnd_ = 0;
};

// The fields that start within the first bytes of a file, for telling formats apart. The last may run past them.
// Empty if those bytes are not the start of a message.
std::vector<WireField> leadingFields(std::string_view head);

// Removes a varint from the front; nothing if it is damaged.
std::optional<uint64_t> takeVarint(std::string_view& bytes);
void appendVarint(std::string& out, uint64_t value);
void appendTag(std::string& out, uint32_t number, WireType type);
// The tag and the length that come before `size` bytes of content.
void appendDelimiter(std::string& out, uint32_t number, uint64_t size);
// Whole fields.
void appendInteger(std::string& out, uint32_t number, uint64_t value);
void appendBytes(std::string& out, uint32_t number, std::string_view content);

}  // namespace ferry::protobuf
