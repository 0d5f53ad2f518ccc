// Samples that tell a model which computes in 64 bits from one that has been narrowed to 32.
#pragma once

#include "eval/samples.h"
#include "ir/graph.h"

namespace ferry {

// Copies of `ordinary` with large numbers, such as times since 1970, in the inputs that reach 64-bit arithmetic.
// Indices, masks and sizes keep their values, and samples that the graph does not take are left out.
Samples wideSamples(Graph& graph, const std::vector<Tensor>& ordinary);

}  // namespace ferry
