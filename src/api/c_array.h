// A model as C source, for devices without a file system.
#pragma once

#include "formats/format.h"

namespace ferry {

// If the model's name ends as a C or C++ file's does, its bytes become the definition of an array.
void embedIfNamedAsSource(Written& written);

}  // namespace ferry
