// Takes wide types out of a graph where the target lacks their kernels, before its nodes are legalised one by one.
//
// A lowering replaces one node, so it must rebuild that node's whole result. But users often need less of it: only the
// low 32 bits, a float, or how it compares. These passes compute such forms along whole chains of nodes, and give them
// to the users. Wide nodes that nothing needs any more are dropped; the others are left to the lowerings.
#pragma once

#include "rewrite/ranges/ranges.h"
#include "rewrite/target.h"

namespace ferry {

// Covers subgraphs.
void narrowWideTypes(Graph& graph, const Target& target, ValueRanges& ranges);

}  // namespace ferry
