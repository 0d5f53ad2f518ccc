// Which formats there are, and which one a file is in, judged by its content.
#pragma once

#include "formats/format.h"

namespace ferry {

const std::vector<Format>& allFormats();

// A usage error that lists the choices if there is no such format, or if it must be written and cannot be.
const Format& formatNamed(const std::string& name, bool forWriting);

struct OpenModel {
  const Format* format;
  ListedModel listed;
  uint64_t bytes;  // of its files
};

// In a folder that is not itself a model, reads the one model that it holds. For a file that is not a model we read,
// the error says what it is and how to get one.
OpenModel openModel(const FileSet& files, const std::string& name, const ImportOptions& options);

}  // namespace ferry
