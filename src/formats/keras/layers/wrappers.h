// The nodes that the lister adds around wrapped layers, and what it must know of recurrent and unknown ones.
#pragma once

#include "formats/keras/layers/table.h"

namespace ferry::keras {

// [batch, steps, ...] to [batch * steps, ...], and back to the batch and steps of a second input.
Expr foldSteps(const Reading& n);
Expr unfoldSteps(const Reading& n);
// Joins the results of a Bidirectional's halves.
Expr mergeDirections(const Reading& n);

size_t stateCountOf(const Layer& recurrent);
// Of a layer that is not an operation: its output, and any states that it returns.
size_t resultCountOf(const Layer& layer);

[[noreturn]] void refuseUnknown(const Layer& layer);

}  // namespace ferry::keras
