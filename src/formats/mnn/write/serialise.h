#pragma once

#include "formats/format.h"
#include "formats/kit/program.h"

namespace ferry::mnn {

// Weights that do not fit in a flatbuffer go to a second file, whose name is the model's with ".weight" after it.
Written serialise(const kit::Program& program, const Model& model, const std::string& fileName);

}  // namespace ferry::mnn
