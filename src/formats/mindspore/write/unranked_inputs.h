// The file cannot say that a rank is unknown. An input without sizes is a scalar until the app resizes it, and the
// runtime infers every shape for that as it loads, which fails where the model needs more.
#pragma once

#include "formats/kit/program.h"

namespace ferry::mindspore {

// Refuses an input of unknown rank that cannot pass for a scalar.
void checkUnrankedInputs(const kit::Terms& inputs);

}  // namespace ferry::mindspore
