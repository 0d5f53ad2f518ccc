// The records of a zip archive, as PKWARE's APPNOTE lays them out. archive.h reads its files.
#pragma once

#include "base/source.h"

namespace ferry::zip {

// A little-endian number of `width` bytes. One that runs past the end is the error of a damaged archive.
uint64_t numberAt(std::string_view bytes, size_t position, size_t width);

// The record that ends an archive, with its comment; empty if the file is no archive.
std::string endRecordOf(const Source& file);
// Where that record holds the directory's size and position, in four bytes each.
constexpr size_t directorySizeField = 12;
constexpr size_t directoryPositionField = 16;

constexpr uint64_t storedMethod = 0;
constexpr uint64_t deflatedMethod = 8;

struct Entry {
  std::string name;
  bool isEncrypted;
  uint64_t method;
  uint32_t checksum;
  uint64_t size;
  uint64_t storedSize;
  uint64_t position;     // of its header in the archive
  size_t positionField;  // where the directory holds that, in four bytes
};

std::vector<Entry> entriesOf(std::string_view directory);
std::vector<Entry> entriesOf(const Source& archive);

// An entry's bytes as the archive holds them.
SourcePtr storedBytes(const SourcePtr& archive, const Entry& entry);

// The CRC-32 of `bytes`, behind others whose checksum is `before`.
uint32_t checksumOf(std::span<const std::byte> bytes, uint32_t before = 0);

// An archive that stores one small file.
std::string archiveOf(const std::string& name, const std::string& content);

}  // namespace ferry::zip
