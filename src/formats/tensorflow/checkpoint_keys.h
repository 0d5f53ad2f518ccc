// Which entry of a SavedModel's checkpoint holds which variable.
#pragma once

#include <map>

#include "formats/tensorflow/messages.h"

namespace ferry::tensorflow {

// The keys, by the names of the variables' nodes.
std::map<std::string, std::string> checkpointKeys(std::shared_ptr<const Messages> messages,
                                                  const tf::MetaGraphDef& graph);

}  // namespace ferry::tensorflow
