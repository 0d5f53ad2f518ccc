// The options of TFLite_Detection_PostProcess, which are a FlexBuffer map.
#pragma once

#include "base/source.h"
#include "formats/import/node_context.h"
#include "ops/detection.h"

namespace ferry::tflite {

constexpr std::string_view detectionOpName = "TFLite_Detection_PostProcess";

void listDetectionOptions(const Source& options, NodeAttributes& attributes);
DetectionPostProcess readDetectionOptions(const NodeContext& n);
SourcePtr writeDetectionOptions(const DetectionPostProcess& op);

}  // namespace ferry::tflite
