// For formats in which every output is a tensor of its own, with its own name.
#pragma once

#include "passes/legalise.h"

namespace ferry {

// Puts an Identity, in a form that the target accepts, before each output that is also an input, a constant or an
// earlier output.
std::vector<Problem> separateOutputs(Graph& graph, const Target& target);

}  // namespace ferry
