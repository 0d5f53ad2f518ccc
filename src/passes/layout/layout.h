// Removes as many Transposes as it can, by letting the ops that do not mind run in other axis orders.
#pragma once

#include "rewrite/target.h"

namespace ferry {

// Covers subgraphs, whose borders keep their orders. Every node that moves is accepted by the target; the Transposes
// and Reshapes that are added may still need legalising.
void minimiseTransposes(Graph& graph, const Target& target);

}  // namespace ferry
