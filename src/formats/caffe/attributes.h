#pragma once

#include "formats/caffe/message.h"
#include "formats/caffe/reading.h"

namespace ferry::caffe {

// The fields of a layer's parameters, and any other field of the layer that we do not know, with the harmless ones
// excused. `unknownFields` holds the paths, within the layer, of what was skipped when its text was parsed.
NodeAttributes attributesOf(const Message& layer, const LayerType& type, const std::vector<std::string>& unknownFields);

}  // namespace ferry::caffe
