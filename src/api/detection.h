// Which formats there are, and which one a file is in, judged by its content.
#pragma once

#include "formats/format.h"

namespace ferry {

const std::vector<Format>& allFormats();

// A usage error that lists the choices if there is no such format, or if it must be written and cannot be.
const Format& formatNamed(const std::string& name, bool forWriting);

// The written format whose extension the name has; null if there is none.
const Format* formatWrittenAs(const std::string& fileName);

struct OpenModel {
  const Format* format;
  ListedModel listed;
  uint64_t bytes;                   // of its files
  std::vector<std::string> wanted;  // see ModelFile::want
};

struct LikelyModels {
  std::vector<std::string> names;
  bool haveTheirExtensions;  // if not, only their first bytes speak for them
};

// Among the named files, in any folder or zip. If there is none, the error says how to get one.
LikelyModels findModels(const FileSet& files, const std::vector<std::string>& names);

// In a folder or a zip archive that is not itself a model, reads the one model that it holds. A name may lead into an
// archive, as "net.zip/encoder.onnx" does. For a file that is not a model we read, the error says how to get one.
OpenModel openModel(const FileSet& files, const std::string& name, const ImportOptions& options);

}  // namespace ferry
