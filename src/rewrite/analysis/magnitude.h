// What a graph reveals about how large the elements of an integer tensor get.
#pragma once

#include "ir/graph.h"

namespace ferry {

// A bound on the size of the elements.
double magnitudeOf(const Value* value);

// Whether a 64-bit value shows signs of needing its width: it is, or comes from, a large constant, a uint32 or the
// product with a factor such as hashes use. Exporters keep all other integers in 64 bits only out of habit.
bool needs64Bits(const Value* value);
// The same for an op's result.
bool needs64Bits(const Op& op, const Values& operands);

}  // namespace ferry
