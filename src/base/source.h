// Bytes that are read on demand: a file, a part of one, weights still to be computed, or a whole output.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

using Bytes = std::vector<std::byte>;

class Source {
 public:
  virtual ~Source() = default;
  virtual uint64_t size() const = 0;
  // Fills `out`. The caller keeps the range within size().
  virtual void read(uint64_t offset, std::span<std::byte> out) const = 0;
};

using SourcePtr = std::shared_ptr<const Source>;

SourcePtr memorySource(Bytes bytes);
SourcePtr memorySource(std::string_view bytes);

// A part of `source`. A range that runs past its end is the error of a truncated file.
SourcePtr rangeOf(SourcePtr source, uint64_t offset, uint64_t size);

// `source` behind a read window, for walking a file in small steps.
SourcePtr buffered(SourcePtr source);

// Copies a range into memory, with the check of rangeOf.
Bytes readBytes(const Source& source, uint64_t offset, uint64_t size);
std::string readString(const Source& source, uint64_t offset, uint64_t size);

// A byte count as an allocation size; an error if the address space cannot hold it.
size_t memorySize(uint64_t size);

// The model file and its companions. Names are relative, with forward slashes; "" is the model's own folder.
class FileSet {
 public:
  virtual ~FileSet() = default;
  // Null if the set has no such file, or if the name is a folder's.
  virtual SourcePtr open(const std::string& name) const = 0;
  // The names of the files directly inside a folder, without the folder; empty if there is no such folder.
  virtual std::vector<std::string> list(const std::string& folder) const = 0;
};

struct NamedFile {
  std::string name;
  SourcePtr content;
};

}  // namespace ferry
