#include "base/zip/records.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace ferry::zip {
namespace {

[[noreturn]] void damaged() { invalid("a zip archive is damaged or cut short"); }

// Sizes and positions that do not fit in four bytes follow each other in an extra field.
void readWideFields(std::string_view extras, Entry& entry) {
  constexpr uint64_t zip64Field = 1;
  for (size_t start = 0; start + 4 <= extras.size(); start += 4 + numberAt(extras, start + 2, 2)) {
    if (numberAt(extras, start, 2) != zip64Field) continue;
    size_t next = start + 4;
    for (uint64_t* number : {&entry.size, &entry.storedSize, &entry.position}) {
      if (*number != UINT32_MAX) continue;
      *number = numberAt(extras, next, 8);
      next += 8;
    }
  }
}

std::string twoBytes(uint16_t number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }
std::string fourBytes(uint32_t number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

}  // namespace

uint64_t numberAt(std::string_view bytes, size_t position, size_t width) {
  if (position + width > bytes.size()) damaged();
  uint64_t number = 0;
  std::memcpy(&number, bytes.data() + position, width);
  return number;
}

std::string endRecordOf(const Source& file) {
  constexpr size_t fixedSize = 22;
  const uint64_t reach = std::min<uint64_t>(file.size(), fixedSize + UINT16_MAX);
  const std::string tail = readString(file, file.size() - reach, reach);
  const size_t start = tail.rfind("PK\5\6");
  if (start == std::string::npos || tail.size() - start < fixedSize) return {};
  const std::string record = tail.substr(start);
  const uint64_t commentSize = numberAt(record, 20, 2);
  return fixedSize + commentSize == record.size() ? record : "";
}

std::vector<Entry> entriesOf(std::string_view directory) {
  constexpr size_t fixedSize = 46;
  constexpr size_t positionField = 42;
  std::vector<Entry> entries;
  for (size_t start = 0; start < directory.size();) {
    const std::string_view rest = directory.substr(start);
    const size_t nameSize = numberAt(rest, 28, 2);
    const size_t extrasSize = numberAt(rest, 30, 2);
    const size_t wholeSize = fixedSize + nameSize + extrasSize + numberAt(rest, 32, 2);
    if (!rest.starts_with("PK\1\2") || wholeSize > rest.size()) damaged();
    entries.push_back({.name = std::string(rest.substr(fixedSize, nameSize)),
                       .isEncrypted = (numberAt(rest, 8, 2) & 1U) != 0,
                       .method = numberAt(rest, 10, 2),
                       .checksum = static_cast<uint32_t>(numberAt(rest, 16, 4)),
                       .size = numberAt(rest, 24, 4),
                       .storedSize = numberAt(rest, 20, 4),
                       .position = numberAt(rest, positionField, 4),
                       .positionField = start + positionField});
    readWideFields(rest.substr(fixedSize + nameSize, extrasSize), entries.back());
    start += wholeSize;
  }
  return entries;
}

std::vector<Entry> entriesOf(const Source& archive) {
  const std::string record = endRecordOf(archive);
  uint64_t size = numberAt(record, directorySizeField, 4);
  uint64_t position = numberAt(record, directoryPositionField, 4);
  // In a large archive, a locator in front of that record leads to a wider one.
  constexpr uint64_t locatorSize = 20;
  const uint64_t recordStart = archive.size() - record.size();
  const std::string locator =
      recordStart < locatorSize ? "" : readString(archive, recordStart - locatorSize, locatorSize);
  if (locator.starts_with("PK\6\7")) {
    const std::string wide = readString(archive, numberAt(locator, 8, 8), 56);
    size = numberAt(wide, 40, 8);
    position = numberAt(wide, 48, 8);
  }
  return entriesOf(readString(archive, position, size));
}

SourcePtr storedBytes(const SourcePtr& archive, const Entry& entry) {
  constexpr uint64_t fixedSize = 30;
  const std::string header = readString(*archive, entry.position, fixedSize);
  if (!header.starts_with("PK\3\4")) damaged();
  const uint64_t nameAndExtras = numberAt(header, 26, 2) + numberAt(header, 28, 2);
  return rangeOf(archive, entry.position + fixedSize + nameAndExtras, entry.storedSize);
}

uint32_t checksumOf(std::span<const std::byte> bytes, uint32_t before) {
  return crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string archiveOf(const std::string& name, const std::string& content) {
  const std::string version = twoBytes(20);
  const std::string flagsMethodAndTime(6, '\0');
  const std::string date = twoBytes(0x21);  // 1 January 1980, so that the same input gives the same bytes
  const std::string checksum = fourBytes(checksumOf(std::as_bytes(std::span(content))));
  const std::string size = fourBytes(content.size());
  const std::string extrasSize = twoBytes(0);
  const std::string header =
      text(version, flagsMethodAndTime, date, checksum, size, size, twoBytes(name.size()), extrasSize);
  const std::string file = text("PK\3\4", header, name, content);

  const std::string commentDiskAttributesAndPosition(14, '\0');
  const std::string directory = text("PK\1\2", version, header, commentDiskAttributesAndPosition, name);

  const std::string disks(4, '\0');
  const std::string count = twoBytes(1);
  const std::string commentSize = twoBytes(0);
  const std::string end =
      text("PK\5\6", disks, count, count, fourBytes(directory.size()), fourBytes(file.size()), commentSize);
  return text(file, directory, end);
}

}  // namespace ferry::zip
