#include "formats/format.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace ferry {
namespace {

// Any range fits in it, and none can be read.
class StandIn final : public Source {
 public:
  uint64_t size() const override { return uint64_t{1} << 40; }
  void read(uint64_t /*offset*/, std::span<std::byte> /*out*/) const override { invalid("a file is missing"); }
};

// Old tools on Windows name MODEL.BIN what we look for as MODEL.bin.
std::string withUpperExtension(std::string name) {
  for (size_t i = name.find_last_of("./"); i < name.size() && name[i] != '/'; ++i)
    name[i] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[i])));
  return name;
}

}  // namespace

ModelFile::ModelFile(const FileSet& files, std::string name) : files_(files), name_(std::move(name)) {
  constexpr uint64_t headSize = 4096;
  const SourcePtr file = files.open(name_);
  if (!file && files.list(name_).empty())
    throw MissingFiles(text("there is no file or folder with a model at ", name_), {name_});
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
  if (known) return known;
  SourcePtr file = files_.open(name);
  if (!file) file = files_.open(withUpperExtension(name));
  if (file) known = buffered(file);
  return known;
}

SourcePtr ModelFile::companion(std::string_view path) const {
  if (SourcePtr file = find(path)) return file;
  if (!missing_) throw MissingFiles(text("the model needs the file ", path, " beside it"), {resolve(path)});
  if (std::ranges::count(*missing_, path) == 0) missing_->emplace_back(path);
  return std::make_shared<StandIn>();
}

std::vector<std::string> ModelFile::missingFor(const std::function<void(const ModelFile&)>& read) const {
  std::vector<std::string> missing;
  ModelFile lenient = *this;
  lenient.missing_ = &missing;
  try {
    read(lenient);
  } catch (const Error& error) {
    if (missing.empty() && error.code != ErrorCode::MissingFile) throw;
  }
  return missing;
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
