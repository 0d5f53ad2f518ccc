// A .pt2 archive from torch.export.save, or the folder that it unpacks to. Its pickles are never opened.
#include "formats/format.h"

#include "base/error.h"
#include "base/words.h"
#include "base/zip/archive.h"
#include "formats/pytorch/lister.h"
#include "formats/pytorch/ops/table.h"

namespace ferry {
namespace pytorch {
namespace {

constexpr std::string_view extension = ".pt2";
constexpr std::string_view marker = "archive_format";

// The entries lie in one folder, which is named after the file as it was saved.
std::optional<std::string> rootOf(const zip::Archive& archive) {
  for (const std::string& name : archive.names())
    if (const size_t slash = name.find('/'); slash != std::string::npos && name.substr(slash + 1) == marker)
      return name.substr(0, slash);
  return std::nullopt;
}

Recognition recognise(const ModelFile& file) {
  if (file.isFolder()) return file.find(marker) ? Recognition::Surely : Recognition::No;
  if (!zip::isArchive(*file.content())) return Recognition::No;
  const bool isNamed = hasExtension(file.name(), extension);
  const bool startsWithWeights = file.head().contains("/data/weights/");
  if (isNamed && startsWithWeights) return Recognition::Surely;
  const bool isOne = (isNamed || startsWithWeights) && rootOf(zip::Archive(file.content()));
  return isOne ? Recognition::Surely : Recognition::No;
}

ListedModel readFolder(const ModelFile& folder, const ImportOptions& options) {
  if (const SourcePtr order = folder.find("byteorder"); order && readString(*order, 0, 3) == "big")
    unsupported("it was saved on a big-endian machine");
  ListedModel listed;
  constexpr std::string_view suffix = ".json";
  for (const std::string& file : folder.list("models")) {
    if (!file.ends_with(suffix)) continue;
    const std::string name = file.substr(0, file.size() - suffix.size());
    if (folder.find(text("data/weights/", name, ".pt")))
      unsupported(
          "this archive has its weights in a pickle, as PyTorch 2.8 saves them; with PyTorch 2.9 or later, "
          "run: torch.export.save(torch.export.load(FILE), \"model.pt2\")");
    listed.signatures.push_back(listProgram(folder, name, options, listed.annotations));
  }
  if (listed.signatures.empty())
    unsupported(
        "this archive holds no exported program, perhaps only code that AOTInductor compiled; save one with: "
        "torch.export.save(torch.export.export(model, (example,)), \"model.pt2\")");
  if (listed.signatures.size() == 1) listed.signatures[0]->name.clear();
  return listed;
}

ListedModel read(const ModelFile& file, const ImportOptions& options) {
  if (file.isFolder()) return readFolder(file, options);
  const zip::Archive archive(file.content());
  const std::optional<std::string> root = rootOf(archive);
  if (!root) invalid("it lacks ", marker);
  return readFolder(ModelFile(archive, *root), options);
}

}  // namespace
}  // namespace pytorch

std::vector<Format> pytorchFormats() {
  return {{.name = "pt2",
           .title = "PyTorch",
           .extension = pytorch::extension,
           .recognise = pytorch::recognise,
           .read = pytorch::read,
           .readOps = pytorch::opNames}};
}

}  // namespace ferry
