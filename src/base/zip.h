// The records of a zip archive. Its files are neither inflated nor deflated here.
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

struct Entry {
  std::string name;
  uint64_t method;  // 0 is stored, and 8 deflated
  uint64_t size;
  uint64_t storedSize;
  uint64_t position;     // of its header in the archive
  size_t positionField;  // where the directory holds that, in four bytes
};

std::vector<Entry> entriesOf(std::string_view directory);
std::vector<Entry> entriesOf(const Source& archive);

// An entry's bytes as the archive holds them.
SourcePtr storedBytes(const SourcePtr& archive, const Entry& entry);

// An archive that stores one small file.
std::string archiveOf(const std::string& name, const std::string& content);

}  // namespace ferry::zip
