// A write through a view, as a function from the old tensor to the new one.
#pragma once

#include "formats/pytorch/reading.h"

namespace ferry::pytorch {

// The node's operand number `base`, with `update` in place of the elements that `view` gives as its result number
// `result`. No row spells this out: the view is built once more, and its steps are undone one by one.
Expr writtenThrough(const Reading& n, const Respeller<Reading>& view, Value* update, size_t base = 0,
                    size_t result = 0);

}  // namespace ferry::pytorch
