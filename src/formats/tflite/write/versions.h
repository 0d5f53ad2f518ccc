#pragma once

#include "formats/tflite/dialect.h"

namespace ferry::tflite {

// The lowest version of an op whose kernels take these tensors: a runtime refuses a version that it does not know.
// `inputs` leaves out those that are absent. Options can raise it further.
int lowestVersion(Code code, const Types& inputs, const Type& result);

}  // namespace ferry::tflite
