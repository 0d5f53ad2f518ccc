#include "formats/encodings/text_proto/scalars.h"

#include <bit>
#include <charconv>
#include <cstdlib>

#include "formats/encodings/protobuf/wire.h"

namespace ferry {
namespace {

using protobuf::WireType;

std::optional<uint64_t> parseInteger(std::string_view word, TextField::Kind kind) {
  const bool isNegative = word.starts_with('-');
  word.remove_prefix(isNegative || word.starts_with('+') ? 1 : 0);
  const bool isHexadecimal = word.starts_with("0x") || word.starts_with("0X");
  int base = word.starts_with('0') ? 8 : 10;
  if (isHexadecimal) base = 16;
  word.remove_prefix(isHexadecimal ? 2 : 0);
  uint64_t magnitude = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), magnitude, base);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;

  const bool isSigned = kind != TextField::Unsigned32 && kind != TextField::Unsigned64;
  const uint64_t most = kind == TextField::Integer64 || kind == TextField::Unsigned64 ? UINT64_MAX : UINT32_MAX;
  const uint64_t mostSigned = (most / 2) + (isNegative ? 1 : 0);
  const bool fits = isSigned ? magnitude <= mostSigned : !isNegative && magnitude <= most;
  if (!fits) return std::nullopt;
  return isNegative ? -magnitude : magnitude;
}

std::optional<uint64_t> parseBool(std::string_view word) {
  if (word == "true" || word == "True" || word == "t" || word == "1") return 1;
  if (word == "false" || word == "False" || word == "f" || word == "0") return 0;
  return std::nullopt;
}

std::optional<double> parseReal(std::string_view word) {
  const std::string terminated(word);
  char* end = nullptr;
  const double value = std::strtod(terminated.c_str(), &end);
  const std::string_view suffix = word.substr(static_cast<size_t>(end - terminated.c_str()));
  if (suffix == word || (!suffix.empty() && suffix != "f" && suffix != "F")) return std::nullopt;
  return value;
}

bool appendWireReal(std::string& wire, int32_t number, bool isSingle, std::string_view word) {
  const std::optional<double> value = parseReal(word);
  if (!value) return false;
  protobuf::appendTag(wire, number, isSingle ? WireType::Fixed32 : WireType::Fixed64);
  const uint64_t bits =
      isSingle ? std::bit_cast<uint32_t>(static_cast<float>(*value)) : std::bit_cast<uint64_t>(*value);
  for (int shift = 0; shift < (isSingle ? 32 : 64); shift += 8) wire += static_cast<char>(bits >> shift);
  return true;
}

}  // namespace

bool appendWireNumber(std::string& wire, int32_t number, TextField::Kind kind, std::string_view word) {
  if (kind == TextField::Float || kind == TextField::Double)
    return appendWireReal(wire, number, kind == TextField::Float, word);
  const std::optional<uint64_t> value = kind == TextField::Bool ? parseBool(word) : parseInteger(word, kind);
  if (!value) return false;
  protobuf::appendInteger(wire, number, *value);
  return true;
}

}  // namespace ferry
