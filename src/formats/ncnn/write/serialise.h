// The two files: the layers as text, and their arrays one after another.
#pragma once

#include "formats/format.h"
#include "formats/kit/program.h"

namespace ferry::ncnn {

Written serialise(const kit::Program& program, const Model& model, const std::string& outputName);

}  // namespace ferry::ncnn
