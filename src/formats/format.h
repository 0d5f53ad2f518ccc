// What a format provides. Each formats/NAME/format.cpp defines `std::vector<Format> NAMEFormats()`, and the build lists
// those functions.
#pragma once

#include "eval/pixel_scale.h"
#include "formats/import/importer.h"
#include "rewrite/target.h"

namespace ferry {

// The file or folder that the user named.
class ModelFile {
 public:
  ModelFile(const FileSet& files, std::string name);

  const std::string& name() const { return name_; }
  bool isFolder() const { return content_ == nullptr; }
  const SourcePtr& content() const { return content_; }  // buffered
  std::string_view head() const { return head_; }        // the first 4 KB; empty for a folder

  // Files beside the model, or inside it if it is a folder. A path that leaves that folder is an error.
  SourcePtr find(std::string_view path) const;       // null if missing
  SourcePtr companion(std::string_view path) const;  // an error that asks for the file by name
  std::vector<std::string> list(std::string_view folder = "") const;
  // The size of the model and of the companions that were opened.
  uint64_t bytesOpened() const;

 private:
  std::string resolve(std::string_view path) const;

  const FileSet& files_;
  std::string name_;
  SourcePtr content_;
  std::string head_;
  mutable std::map<std::string, SourcePtr> companions_;
};

// What `target` chooses among.
struct Profile {
  std::string_view name;
  std::string_view device;     // for people
  bool narrowsInputs = false;  // from int64 to int32
  bool hasNoFallback = false;  // a node that breaks the preferred limits would not run at all
};

struct WriteOptions {
  std::string outputName;
  std::optional<int64_t> opset;
  std::string profile;  // the name of one of the format's, or empty
  PixelScale pixels;
  std::vector<std::string> labels;  // only for a format that holds them
};

struct WrittenOp {
  std::string op;    // the format's name for it
  std::string name;  // the node's name in the file, or its first result's
  Origin origin;
};

struct Written {
  std::vector<NamedFile> files;  // the model first
  std::vector<WrittenOp> ops;
  std::vector<Message> warnings;
  std::vector<std::string> registration;  // lines of code that an app needs for these ops
};

class Writer : public Target {
 public:
  virtual bool keepsState() const { return false; }
  virtual bool keepsSeveralSignatures() const { return false; }
  // A stricter target whose limits are met where rules can meet them. Nodes that still break them get a warning.
  virtual const Target* preferred() const { return nullptr; }
  // The preferred limits that only hold once all rules have run, because rules break them on their way.
  virtual Verdict judgeLeftover(const Node& /*node*/) const { return std::nullopt; }
  const Target& strictest() const { return preferred() ? *preferred() : *this; }
  // Every node of the model has been accepted by `judge`.
  virtual Written write(Model& model) const = 0;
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
  std::vector<std::string> (*writtenOps)() = nullptr;
  std::vector<Profile> profiles;
  bool holdsLabels = false;
  bool hasOpsets = false;
};

}  // namespace ferry
