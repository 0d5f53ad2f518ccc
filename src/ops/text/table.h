// Every op, for the text form. Each src/ops/NAME.cpp defines `std::vector<Op> NAMEOps()`, with one default instance for
// each label, and the build lists those functions.
#pragma once

#include "ir/op.h"

namespace ferry {

// The default instance for a label such as "Conv" or "Sigmoid"; null if there is none.
const Op* opLabelled(std::string_view label);

}  // namespace ferry
