// What the rules that serve all ops need to know about the single ones.
#pragma once

#include "ir/graph.h"

namespace ferry {

// The operand that holds indices, if there is one.
std::optional<size_t> indexSlot(const Op& op);
// Whether an operand holds the elements that the op works on, rather than indices or a condition.
bool holdsData(const Op& op, size_t slot);

// Whether each element of the first result is an element of an operand, whatever their values.
bool onlyMoves(const Op& op);
// Whether the results depend only on how the elements compare, and are such elements, indices or conditions.
bool onlyCompares(const Op& op);

}  // namespace ferry
