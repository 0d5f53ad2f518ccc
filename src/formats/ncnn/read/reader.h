// An ncnn model is a .param with the layers and a .bin with their weights. The user may name either.
#pragma once

#include "formats/format.h"

namespace ferry::ncnn {

Recognition recognise(const ModelFile& file);
ListedModel read(const ModelFile& file, const ImportOptions& options);
std::vector<std::string> layerNames();

}  // namespace ferry::ncnn
