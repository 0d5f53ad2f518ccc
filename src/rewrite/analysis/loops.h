// What targets and rules agree on about loop variables that may have no rows.
#pragma once

#include "ir/graph.h"

namespace ferry {

// LiteRT takes a change between no row and one row for no change (tflite/kernels/while.cc), so one is too few.
constexpr int64_t spareRows = 2;

// The variables of a While whose number of rows changes, and may start below spareRows.
// A target that refuses the node with Limit::EmptyTensor gets a loop without any.
Ints shortVariables(const Node& loop);

// Whether the condition of a While is just a variable that starts as true, so that it always makes a pass.
// A target that refuses the node with Limit::Attribute gets such a loop.
bool isDoWhile(const Node& loop);

}  // namespace ferry
