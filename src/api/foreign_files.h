#pragma once

#include "formats/format.h"

namespace ferry {

// For the files that people bring by mistake: what it is, and the one step that gives a model we read.
// It is asked only about files that no format has been able to read.
std::optional<std::string> adviceOnForeignFile(const ModelFile& file);

}  // namespace ferry
