// The file cannot say that a rank is unknown. An input without sizes is a scalar until the app resizes it, and the
// runtime infers every shape for that as it loads, which fails where the model needs more. An input with one dynamic
// axis puts inference off, and can be resized to any shape too.
#pragma once

#include "formats/kit/program.h"

namespace ferry::mindspore {

// Marks the inputs of unknown rank that cannot pass for a scalar.
void markUnrankedInputs(const kit::Terms& inputs);

// The sizes that the file declares, with -1 for a dynamic one.
Ints declaredSizes(const kit::Term& term);

}  // namespace ferry::mindspore
