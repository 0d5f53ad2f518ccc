#pragma once

#include "formats/tflite/write/spelling.h"

namespace ferry::tflite {

// The lowest version of an op whose kernels take this call: a runtime refuses a version that it does not know.
int lowestVersion(Code code, const Call& call);

}  // namespace ferry::tflite
