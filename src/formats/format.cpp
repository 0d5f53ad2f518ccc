#include "formats/format.h"

#include <algorithm>

#include "base/error.h"

namespace ferry {

ModelFile::ModelFile(const FileSet& files, std::string name) : files_(files), name_(std::move(name)) {
  constexpr uint64_t headSize = 4096;
  const SourcePtr file = files.open(name_);
  if (!file && files.list(name_).empty())
    fail(ErrorCode::MissingFile, "there is no file or folder with a model at ", name_);
  if (!file) return;
  content_ = buffered(file);
  head_ = readString(*content_, 0, std::min(headSize, file->size()));
}

std::string ModelFile::resolve(std::string_view path) const {
  std::string relative(path);
  std::ranges::replace(relative, '\\', '/');
  while (relative.starts_with("./")) relative.erase(0, 2);
  if (relative.starts_with('/') || relative.contains(':') || relative.contains('\0') ||
      ("/" + relative + "/").contains("/../"))
    invalid("the model refers to ", path, ", which is outside its folder");
  std::string resolved = isFolder() && !name_.empty() ? name_ + "/" : name_.substr(0, name_.rfind('/') + 1);
  resolved += relative;
  if (resolved.ends_with('/')) resolved.pop_back();
  return resolved;
}

SourcePtr ModelFile::find(std::string_view path) const {
  const std::string name = resolve(path);
  SourcePtr& known = companions_[name];
  if (!known)
    if (const SourcePtr file = files_.open(name)) known = buffered(file);
  return known;
}

SourcePtr ModelFile::companion(std::string_view path) const {
  SourcePtr file = find(path);
  if (!file) fail(ErrorCode::MissingFile, "the model needs the file ", path, " beside it");
  return file;
}

std::vector<std::string> ModelFile::list(std::string_view folder) const {
  std::vector<std::string> names = files_.list(resolve(folder));
  std::ranges::sort(names);
  return names;
}

uint64_t ModelFile::bytesOpened() const {
  uint64_t bytes = content_ ? content_->size() : 0;
  for (const auto& [name, file] : companions_) bytes += file && name != name_ ? file->size() : 0;
  return bytes;
}

}  // namespace ferry
