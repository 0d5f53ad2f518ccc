// The file of the option `labels`.
#pragma once

#include "base/source.h"

namespace ferry {

// `path` names a text file with one label on each line, or a folder that holds only that.
std::vector<std::string> readLabels(const FileSet& extras, std::string path);

}  // namespace ferry
