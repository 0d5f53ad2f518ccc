// What Ultralytics' predictor expects of a TFLite file, as read in its nn/backends/litert.py and run in 8.4.190.
#pragma once

#include "formats/model.h"

namespace ferry::tflite {

// Whether the metadata is that of Ultralytics' exporter.
bool isUltralyticsExport(const Annotations& annotations);

// Puts the image's channels last, scales boxes and keypoints to run from 0 to 1, and packs the metadata as
// metadata.json. Refuses with `unsupported`.
void adaptToUltralytics(Model& model);

}  // namespace ferry::tflite
