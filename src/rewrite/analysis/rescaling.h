// The limits of the fixed-point multipliers with which integer kernels change scales.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Whether a quantized sum or product has a result so much finer or coarser than its operands that kernels fail on it.
// The limit for sums differs most between runtimes.
bool rescalesTooFar(const Node& node, double mostForSums);

}  // namespace ferry
