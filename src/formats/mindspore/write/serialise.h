// From a flattened program to the bytes of its file.
#pragma once

#include "formats/format.h"
#include "formats/mindspore/write/spelling.h"

namespace ferry::mindspore {

// Weights that would take the file past 2 GB go to a second one.
Written serialise(const Program& program, const Model& model, const std::string& fileName);

}  // namespace ferry::mindspore
