// The two ways in which a file keeps state between runs. A fused layer updates a tensor that is marked as a variable,
// in place. Any other state is a resource, which operators read and assign and a subgraph of its own initialises.
#pragma once

#include "formats/tflite/write/spelling.h"

namespace ferry::tflite {

// Reads the signature's states, runs its graph and assigns them. Signatures share resources by name.
Terms runWithStates(Speller& out, const Model& model, const Signature& signature, Terms inputs);

}  // namespace ferry::tflite
