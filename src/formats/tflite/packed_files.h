// Label files and the like ride in a zip archive at the end of a model file.
#pragma once

#include "base/source.h"

namespace ferry::tflite {

// `model` followed by the archive that ends `source`, if there is one. A zip's directory holds positions in the whole
// file, so they are moved along.
SourcePtr withPackedFiles(SourcePtr model, const SourcePtr& source);

}  // namespace ferry::tflite
