// The options of a Flex operator.
#pragma once

#include "base/source.h"

namespace ferry::tflite {

// The serialised NodeDef of the TensorFlow op that it stands for.
std::string nodeDefIn(const Source& options);

}  // namespace ferry::tflite
