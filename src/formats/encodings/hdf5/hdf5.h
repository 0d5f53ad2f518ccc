// The part of HDF5 that h5py writes with its default settings: superblock 0 or 1, version 1 object headers, groups as
// symbol tables, and datasets in one piece. Anything else is refused. See the HDF5 File Format Specification.
#pragma once

#include "ir/constant.h"

namespace ferry::hdf5 {

bool hasSignature(std::string_view head);

class Reader;

// A group or a dataset.
class Object {
 public:
  static Object rootOf(SourcePtr file);

  bool isGroup() const;
  std::vector<std::string> memberNames() const;
  // The path has slashes between its parts.
  std::optional<Object> find(std::string_view path) const;

  bool hasAttribute(std::string_view name) const;
  // The strings of an attribute; none if it is missing.
  std::vector<std::string> texts(std::string_view attribute) const;
  // A dataset's numbers, as a range of the file.
  Constant constant() const;

 private:
  Object(std::shared_ptr<Reader> reader, uint64_t address) : reader_(std::move(reader)), address_(address) {}

  std::shared_ptr<Reader> reader_;
  uint64_t address_;
};

}  // namespace ferry::hdf5
