// Label files and the like ride in a zip archive at the end of a model file.
#pragma once

#include "base/source.h"

namespace ferry::tflite {

// The archive that ends the file; null if there is none.
SourcePtr packedFilesOf(const SourcePtr& file);

bool holdsFile(const Source& archive, std::string_view name);

// `model` followed by the archive. A zip's directory holds positions in the whole
// file, so they are moved along.
SourcePtr withPackedFiles(SourcePtr model, const SourcePtr& archive);

}  // namespace ferry::tflite
