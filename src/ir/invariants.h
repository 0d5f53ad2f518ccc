#pragma once

#include "ir/graph.h"

namespace ferry {

// An internal error unless every operand comes before its user, the use lists are exact, and each node's results have
// the types that its op infers. Covers subgraphs.
void checkInvariants(const Graph& graph);

// Whether one value could stand for the other: the same element, and no size that provably differs.
bool areCompatible(const Type& a, const Type& b);

}  // namespace ferry
