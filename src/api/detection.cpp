#include "api/detection.h"

#include <algorithm>
#include <map>
#include <set>

#include "api/foreign_files.h"
#include "api/samples/samples.h"
#include "base/error.h"
#include "base/words.h"
#include "base/zip/archive.h"
#include "tables/formats.h"

namespace ferry {
namespace {

std::string pathIn(const std::string& folder, const std::string& name) {
  return folder.empty() ? name : text(folder, "/", name);
}

// Files among which one archive is also a folder: "net.zip/model.onnx".
class MountedArchive final : public FileSet {
 public:
  MountedArchive(const FileSet& outer, const std::string& name, const SourcePtr& file)
      : outer_(outer), name_(name), archive_(file) {}

  // The host may have been given a file that the archive lacks.
  SourcePtr open(const std::string& name) const override {
    if (name == name_) return nullptr;
    const SourcePtr outside = outer_.open(name);
    return outside ? outside : archive_.open(inside(name));
  }

  std::vector<std::string> list(const std::string& folder) const override {
    return joined(archive_.list(inside(folder)), outer_.list(folder));
  }

  std::vector<std::string> paths() const {
    std::vector<std::string> paths;
    for (const std::string& name : archive_.names()) paths.push_back(pathIn(name_, name));
    return paths;
  }

 private:
  std::string inside(const std::string& path) const { return path.substr(name_.size()); }

  const FileSet& outer_;
  std::string name_;
  zip::Archive archive_;
};

struct Recognised {
  std::vector<const Format*> formats;  // the likeliest first
  bool isSure = false;
};

Recognised recognise(const ModelFile& file) {
  std::vector<const Format*> possible;
  for (const Format& format : allFormats()) {
    const Recognition recognition = format.recognise ? format.recognise(file) : Recognition::No;
    if (recognition == Recognition::Surely) return {.formats = {&format}, .isSure = true};
    if (recognition == Recognition::Perhaps)
      possible.insert(hasExtension(file.name(), format.extension) ? possible.begin() : possible.end(), &format);
  }
  return {.formats = possible};
}

[[noreturn]] void failUnknown(const std::optional<std::string>& advice) {
  if (advice) fail(ErrorCode::UnknownFormat, *advice);
  std::vector<std::string> titles;
  for (const Format& format : allFormats())
    if (format.read) titles.emplace_back(format.title);
  fail(ErrorCode::UnknownFormat, "this is not a model in a format that we read: ", enumerate(titles, titles.size()));
}

// One message for all the files that are missing, rather than one for each attempt.
[[noreturn]] void failMissing(const ModelFile& file, const Format& format, const ImportOptions& options,
                              const MissingFiles& first) {
  std::vector<std::string> paths = file.missingFor([&](const ModelFile& lenient) { format.read(lenient, options); });
  if (paths.size() < 2) throw first;
  const std::string reason = text("the model needs the files ", enumerate(paths), " beside it");
  for (std::string& path : paths) path = file.resolve(path);
  throw MissingFiles(reason, paths);
}

// Advice on a foreign file is the last resort, once every format that might be the file's has failed to read it.
OpenModel read(const ModelFile& file, const Recognised& recognised, const ImportOptions& options) {
  std::optional<Error> firstError;
  for (const Format* format : recognised.formats) {
    try {
      ListedModel listed = format->read(file, options);
      if (listed.signatures.empty()) invalid("it holds no graph");
      return {format, std::move(listed), file.bytesOpened(), file.wanted()};
    } catch (const MissingFiles& first) {
      failMissing(file, *format, options, first);
    } catch (const Error& error) {
      if (error.code != ErrorCode::InvalidModel) throw;
      if (!firstError)
        firstError.emplace(error.code, message("this is not a sound ", format->title, " model: ", error.message));
    }
  }
  const std::optional<std::string> advice = recognised.isSure ? std::nullopt : adviceOnForeignFile(file);
  if (firstError && !advice) throw Error(*firstError);
  failUnknown(advice);
}

// As a path does that the host gave for a file which an archive lacks.
bool liesInFile(const FileSet& files, const std::string& path) {
  if (path.empty()) return false;
  return files.open(path) || (path.contains('/') && liesInFile(files, path.substr(0, path.rfind('/'))));
}

// The likeliest models in some folders.
struct Search {
  // Weights can look like anything, so a file with its format's extension counts for more than one without.
  static constexpr int named = 0;
  static constexpr int unnamed = 1;
  static constexpr int namedButLooksForeign = 2;

  void visit(const FileSet& files, const std::string& path) {
    const ModelFile folder(files, path);
    if (!recognise(folder).formats.empty()) return add(path, named);
    for (const std::string& name : folder.list())
      if (!holdsSamples(name)) consider(ModelFile(files, pathIn(path, name)));
  }

  void visitFoldersOf(const FileSet& files, const std::vector<std::string>& paths) {
    std::set<std::string> folders;
    for (const std::string& path : paths) folders.insert(path.contains('/') ? path.substr(0, path.rfind('/')) : "");
    for (const std::string& folder : folders)
      if (!liesInFile(files, folder)) visit(files, folder);
  }

  void consider(const ModelFile& file) {
    const auto [formats, isSure] = recognise(file);
    const std::optional<std::string> foreign = isSure ? std::nullopt : adviceOnForeignFile(file);
    if (!advice && foreign) advice = text(file.name(), ": ", *foreign);
    if (formats.empty()) return;
    if (hasExtension(file.name(), formats[0]->extension))
      add(file.name(), foreign ? namedButLooksForeign : named);
    else if (!foreign)
      add(file.name(), unnamed);
  }

  void add(const std::string& path, int rank) { byRank[rank].push_back(path); }

  std::map<int, std::vector<std::string>> byRank;
  std::optional<std::string> advice;  // on the first foreign file
};

[[noreturn]] void failAmbiguous(const std::vector<std::string>& models, const std::string& folder) {
  constexpr size_t mostShown = 40;
  Message choices;
  for (size_t i = 0; i < std::min(models.size(), mostShown); ++i) {
    const std::string entry = models[i].substr(folder.empty() ? 0 : std::min(folder.size() + 1, models[i].size()));
    append(choices, message(i == 0 ? "" : ", ", option("entry", entry)));
  }
  badUsage("there are several models here; choose one of ", choices, models.size() > mostShown ? " and more" : "");
}

OpenModel openFound(const FileSet& files, const std::string& folder, const Search& search,
                    const ImportOptions& options) {
  if (search.byRank.empty()) failUnknown(search.advice);
  const std::vector<std::string>& models = search.byRank.begin()->second;
  if (models.size() > 1) failAmbiguous(models, folder);
  const ModelFile file(files, models[0]);
  return read(file, recognise(file), options);
}

OpenModel openArchive(const FileSet& files, const ModelFile& file, const ImportOptions& options) {
  // The checkpoints of other frameworks are archives too.
  const std::optional<std::string> advice = adviceOnForeignFile(file);
  if (advice && !file.name().ends_with(".zip")) failUnknown(advice);
  const MountedArchive mounted(files, file.name(), file.content());
  Search search;
  search.visitFoldersOf(mounted, mounted.paths());
  if (advice && !search.byRank.contains(Search::named)) failUnknown(advice);
  return openFound(mounted, file.name(), search, options);
}

OpenModel openFileOrFolder(const FileSet& files, const ModelFile& file, const ImportOptions& options) {
  if (!file.isFolder()) return read(file, recognise(file), options);
  Search search;
  search.visit(files, file.name());
  return openFound(files, file.name(), search, options);
}

}  // namespace

const std::vector<Format>& allFormats() {
  static const std::vector<Format> formats = everyFormat();
  return formats;
}

const Format& formatNamed(const std::string& name, bool forWriting) {
  std::vector<std::string> choices;
  for (const Format& format : allFormats()) {
    if (forWriting && !format.writer) continue;
    if (format.name == name) return format;
    choices.emplace_back(format.name);
  }
  badUsage(name.empty() ? "no format is given" : text("we cannot ", forWriting ? "write " : "read ", name), "; ",
           forWriting ? option("to") : option("from"), " takes ", enumerate(choices, choices.size()));
}

const Format* formatWrittenAs(const std::string& fileName) {
  const auto found = std::ranges::find_if(
      allFormats(), [&](const Format& format) { return format.writer && hasExtension(fileName, format.extension); });
  return found == allFormats().end() ? nullptr : &*found;
}

LikelyModels findModels(const FileSet& files, const std::vector<std::string>& names) {
  Search search;
  search.visitFoldersOf(files, names);
  const bool hasLooseModel = search.byRank.contains(Search::named);
  for (const std::string& name : names) {
    if (hasLooseModel || !hasExtension(name, ".zip")) continue;
    const ModelFile file(files, name);
    if (!zip::isArchive(*file.content()) || !recognise(file).formats.empty()) continue;
    const MountedArchive mounted(files, name, file.content());
    search.visitFoldersOf(mounted, mounted.paths());
  }
  if (search.byRank.empty()) failUnknown(search.advice);
  const auto& [rank, models] = *search.byRank.begin();
  return {models, rank == Search::named};
}

OpenModel openModel(const FileSet& files, const std::string& name, const ImportOptions& options) {
  for (size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    const SourcePtr outer = files.open(name.substr(0, slash));
    if (!outer || !zip::isArchive(*outer)) continue;
    const MountedArchive mounted(files, name.substr(0, slash), buffered(outer));
    return openFileOrFolder(mounted, ModelFile(mounted, name), options);
  }
  const ModelFile file(files, name);
  const bool isArchive = !file.isFolder() && zip::isArchive(*file.content());
  if (isArchive && recognise(file).formats.empty()) return openArchive(files, file, options);
  return openFileOrFolder(files, file, options);
}

}  // namespace ferry
