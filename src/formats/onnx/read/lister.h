// Lists an ONNX file's graph, with its subgraphs and the functions that it calls.
#pragma once

#include "formats/format.h"

namespace ferry::onnx {

ListedModel listModel(const ModelFile& source, const ImportOptions& options);

}  // namespace ferry::onnx
