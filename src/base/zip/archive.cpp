#include "base/zip/archive.h"

#include <algorithm>

#include "base/error.h"
#include "base/words.h"

namespace ferry::zip {
namespace {

// With forward slashes, though some tools on Windows write backslashes, and without empty or "." parts.
std::string normalized(std::string name) {
  std::ranges::replace(name, '\\', '/');
  std::string path;
  for (const std::string& part : splitAt('/', name))
    if (!part.empty() && part != ".") path += path.empty() ? part : "/" + part;
  return path;
}

bool isFolder(const Entry& entry) { return entry.name.ends_with('/') || entry.name.ends_with('\\'); }

}  // namespace

bool isArchive(const Source& file) { return file.size() >= 4 && readString(file, 0, 4) == "PK\3\4"; }

Archive::Archive(SourcePtr file) : file_(std::move(file)) {
  uint64_t deflatedBytes = 0;
  for (const Entry& entry : entriesOf(*file_)) {
    const std::string name = normalized(entry.name);
    // macOS adds a namesake of each file, with its attributes, under __MACOSX.
    if (name.empty() || isFolder(entry) || name.starts_with("__MACOSX/")) continue;
    if (!entries_.contains(name)) names_.push_back(name);
    entries_[name] = entry;
    if (entry.method == deflatedMethod) deflatedBytes += entry.size;
  }
  inflation_ = inflationFor(deflatedBytes);
}

SourcePtr Archive::open(const std::string& name) const {
  const auto found = entries_.find(normalized(name));
  if (found == entries_.end()) return nullptr;
  const Entry& entry = found->second;
  if (entry.isEncrypted) unsupported(name, " is encrypted; unpack the archive first");
  if (entry.method != storedMethod && entry.method != deflatedMethod)
    unsupported(name, " is compressed by zip's method ", entry.method, ", not by deflate; unpack the archive first");
  SourcePtr bytes = storedBytes(file_, entry);
  return entry.method == storedMethod ? bytes : inflated(std::move(bytes), entry, inflation_);
}

std::vector<std::string> Archive::list(const std::string& folder) const {
  std::string prefix = normalized(folder);
  if (!prefix.empty()) prefix += '/';
  std::vector<std::string> inside;
  for (auto entry = entries_.lower_bound(prefix); entry != entries_.end(); ++entry) {
    const std::string& name = entry->first;
    if (!name.starts_with(prefix)) break;
    if (name.find('/', prefix.size()) == std::string::npos) inside.push_back(name.substr(prefix.size()));
  }
  return inside;
}

}  // namespace ferry::zip
