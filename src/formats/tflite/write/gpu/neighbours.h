// Faults of the GPU that come from an op's neighbours and not from the op.
//
// The GPU merges neighbouring ops without checking that it may. A CAST to a tensor's own type keeps them apart, and
// mostly joins the shader before it.
#pragma once

#include "formats/kit/judge.h"
#include "formats/tflite/write/spelling.h"

namespace ferry::tflite {

// Whether the call would be merged wrongly with the maker of that input.
bool mergesWrongly(const Call& call, size_t slot);

// The GPU also merges away a tensor that one of its ops reads, when the CPU needs it too. This gives a copy to each
// reader that may run in another part of the graph than the tensor's maker. It takes the whole program to see that.
void copyBetweenParts(Program& program, const Judge& tables);

// The GPU holds the last axis in vectors of four, and computes on their spare lanes too. Ops that add up the lanes
// multiply the spare ones by zero, which leaves a NaN if they hold the logarithm of zero or the like.
bool mayHaveNonFiniteLanes(const Term& term);

// A copy by a shader of its own, which writes only the lanes that are in use.
Term* throughMemory(Speller& out, Term* x);

}  // namespace ferry::tflite
