// ncnn's rules for a graph. Every blob is made by a layer and read by one at most, and the outputs are those that
// nothing reads, in the order of the file.
#pragma once

#include "formats/kit/program.h"

namespace ferry::ncnn {

// By the id of the term.
std::vector<size_t> countReaders(const kit::Program& program);

// Adds the Input, MemoryData, Split and Noop layers. Each output must be made by a Split of its own, at the end.
void wire(kit::Program& program);

}  // namespace ferry::ncnn
