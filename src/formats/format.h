// What a format provides. Each formats/NAME/format.cpp defines `std::vector<Format> NAMEFormats()`, and the build lists
// those functions.
#pragma once

#include "base/error.h"
#include "eval/pixel_scale.h"
#include "formats/import/importer.h"
#include "rewrite/ranges/ranges.h"

namespace ferry {

// The error for files that a model needs and that are not there, with their names in its FileSet.
struct MissingFiles : Error {
  MissingFiles(Message reason, std::vector<std::string> files)
      : Error(ErrorCode::MissingFile, std::move(reason)), names(std::move(files)) {}

  std::vector<std::string> names;
};

// The file or folder that the user named.
class ModelFile {
 public:
  ModelFile(const FileSet& files, std::string name);

  const std::string& name() const { return name_; }
  bool isFolder() const { return content_ == nullptr; }
  const SourcePtr& content() const { return content_; }  // buffered
  std::string_view head() const { return head_; }        // the first 4 KB; empty for a folder

  // Files beside the model, or inside it if it is a folder. A path that leaves that folder is an error.
  SourcePtr find(std::string_view path) const;       // null if missing; the extension may be in either case
  SourcePtr companion(std::string_view path) const;  // an error that asks for the file by name
  std::vector<std::string> list(std::string_view folder = "") const;
  // The size of the model and of the companions that were opened.
  uint64_t bytesOpened() const;
  // Such a file's name in the FileSet.
  std::string resolve(std::string_view path) const;

  // Notes a file that is not there and that usually comes with the model, which is read without it.
  void want(std::string_view path) const { wanted_.push_back(resolve(path)); }
  const std::vector<std::string>& wanted() const { return wanted_; }
  // The companions that `read` asks for in vain. It gets a stand-in for each, so that it may go on to the next.
  std::vector<std::string> missingFor(const std::function<void(const ModelFile&)>& read) const;

 private:
  const FileSet& files_;
  std::string name_;
  SourcePtr content_;
  std::string head_;
  mutable std::map<std::string, SourcePtr> companions_;
  mutable std::vector<std::string> wanted_;
  std::vector<std::string>* missing_ = nullptr;  // within `missingFor`
};

class Writer;
namespace kit {
struct Runtime;
}

// What the option `target` chooses among.
struct Profile {
  std::string_view name;    // empty for a format's first, which is its default
  std::string_view device;  // for people
  // The tables that every call must satisfy, in order of severity. The first lists all that can be written.
  std::vector<const kit::Runtime*> runtimes;
  bool narrowsInputs = false;  // from int64 to int32
  // Only its layers have integer kernels. They take and give floats, and round their input to a scale around zero.
  bool roundsWithinLayers = false;
  bool wantsIntegers = false;  // also where a CPU is faster in floats

  // For an app with conventions of its own: whether a source is one of its exports, and what makes a model follow them.
  bool (*isOwnExport)(const Annotations&) = nullptr;
  void (*adapt)(Model&) = nullptr;
};

struct WriteOptions {
  std::string outputName;
  std::optional<int64_t> opset;
  Profile profile;
  PixelScale pixels;
  std::vector<std::string> labels;  // only for a format that holds them
  Narrowing narrowing = Narrowing::WhereSafe;
};

struct WrittenOp {
  std::string op;    // the format's name for it
  std::string name;  // the node's name in the file, or its first result's
  Origin origin;
};

// An input or an output, for a runtime that holds it in another form than its type says.
struct WrittenEnd {
  Type type;
  std::string heldAs;
};

struct Written {
  std::vector<NamedFile> files;  // the model first
  std::vector<WrittenOp> ops;
  std::vector<Message> warnings;
  std::vector<std::string> registration;  // lines of code that an app needs for these ops
  std::string oldestRuntime;              // if that depends on the model
  std::vector<WrittenEnd> inputs;
  std::vector<WrittenEnd> outputs;
};

// Formats with a magic number are sure. A format without one is asked to read the file if no other is.
enum class Recognition : uint8_t { No, Perhaps, Surely };

struct Format {
  std::string_view name;       // as in `to`
  std::string_view title;      // as in a sentence
  std::string_view extension;  // with its dot
  Recognition (*recognise)(const ModelFile&) = nullptr;
  ListedModel (*read)(const ModelFile&, const ImportOptions&) = nullptr;
  std::vector<std::string> (*readOps)() = nullptr;
  // Null for a format that we only read. `source` is there for pass-through within a family.
  std::unique_ptr<Writer> (*writer)(const WriteOptions&, const Annotations& source) = nullptr;
  std::vector<Profile> profiles;
  bool holdsLabels = false;
  bool hasOpsets = false;
  // Its files hold neither their ends' element types nor which of their axes is the batch, so it reads back with
  // others.
  bool hasUntypedEnds = false;
  bool fixesCache = false;  // its runtime wants a language model's cache to keep one size
  // For a container around another format's file: puts what `writer` has written into it.
  void (*bundle)(Written&, const Model&) = nullptr;
};

}  // namespace ferry
