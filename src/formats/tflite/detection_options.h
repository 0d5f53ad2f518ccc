// The options of TFLite_Detection_PostProcess, which are a FlexBuffer map.
#pragma once

#include "base/source.h"
#include "ops/detection.h"

namespace ferry::tflite {

constexpr std::string_view detectionOpName = "TFLite_Detection_PostProcess";

DetectionPostProcess readDetectionOptions(const Source& options);
SourcePtr writeDetectionOptions(const DetectionPostProcess& op);

}  // namespace ferry::tflite
