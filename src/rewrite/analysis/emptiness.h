// Which tensors may turn out empty at run time, in a runtime that takes no empty inputs.
#pragma once

#include "ir/graph.h"

namespace ferry {

// Whether a size may be less than 1 when `user` runs, as a count of matches or the length of x[1:] may. The size of an
// input cannot, nor a number of windows, without which the model is invalid.
bool mayBeZero(const Node& user, const Dim& size);

Ints axesThatMayBeZero(const Node& user, const Shape& shape);

// Whether `part` may be empty along the axis by the doing of the Slice or the Broadcast that makes it.
bool mayCutOrRepeatNothing(const Node& user, const Value& part, int64_t axis);

// Whether a size is 0 for inputs between smaller and larger ones for which it is not, as a remainder is.
bool vanishesNowAndThen(const Dim& size);

}  // namespace ferry
