#pragma once

#include "formats/format.h"

namespace ferry::mnn {

Recognition recognise(const ModelFile& file);
ListedModel read(const ModelFile& file, const ImportOptions& options);
std::vector<std::string> readOps();

}  // namespace ferry::mnn
