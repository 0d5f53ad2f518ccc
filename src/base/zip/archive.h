// A zip archive as a set of files. A stored file is a range of the archive, and a deflated one inflates as it is read.
#pragma once

#include <map>

#include "base/zip/deflated.h"

namespace ferry::zip {

// Whether the file starts like an archive.
bool isArchive(const Source& file);

class Archive final : public FileSet {
 public:
  explicit Archive(SourcePtr file);

  // What it gives may outlive the Archive.
  SourcePtr open(const std::string& name) const override;
  std::vector<std::string> list(const std::string& folder) const override;

  // Of the files in every folder, in the archive's order.
  const std::vector<std::string>& names() const { return names_; }

 private:
  SourcePtr file_;
  std::vector<std::string> names_;
  std::map<std::string, Entry> entries_;
  std::shared_ptr<Inflation> inflation_;
};

}  // namespace ferry::zip
