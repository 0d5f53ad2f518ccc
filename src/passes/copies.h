// Exporters often store one weight twice, such as a tied embedding, the second time transposed.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Makes equal weights in these graphs and their subgraphs views of the same bytes, which writers store once. It reads a
// few elements of each, and the whole only of those that agree so far.
// Weights that rules have computed cost more to compare, so those are left out unless `coversComputed`.
void mergeCopies(std::span<Graph* const> graphs, bool coversComputed = false);

}  // namespace ferry
