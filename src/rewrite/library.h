// Every shared rule, in the order in which they are tried. Where two fit one node, the earlier wins.
#pragma once

#include <span>

#include "rewrite/lowering.h"
#include "rewrite/rule.h"

namespace ferry {

// From rewrite/simplify. They bring a graph to one form, raise composites and fold weights.
std::span<const Rule> simplifications();
// Those, then the rules of rewrite/fuse, which run last because their results would hide patterns from the others.
std::span<const Rule> simplificationsAndFusions();
// From rewrite/lower.
std::span<const Lowering> lowerings();

}  // namespace ferry
