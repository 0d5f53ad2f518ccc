// What targets and rules agree on about loop variables that may have no rows.
#pragma once

#include "ir/graph.h"

namespace ferry {

// LiteRT takes a change between no row and one row for no change (tflite/kernels/while.cc), so one is too few.
constexpr int64_t spareRows = 2;

// The variables of a While whose number of rows changes, and may start below spareRows.
// A target that refuses the node with Limit::EmptyTensor gets a loop without any.
Ints shortVariables(const Node& loop);

// Whether the body only appends rows to that variable, and so does the same whatever rows are in front.
bool isOnlyAppendedTo(const Node& loop, size_t index);

// The variables to which each pass only appends one row of a fixed shape.
Ints collectingVariables(const Node& loop);

// Whether an innermost loop has such variables, and may run long enough for copying them at each pass to take most of
// its time. A target that finds the node slow with Limit::DynamicShape gets loops that append in batches.
bool mayCollectManyRows(const Node& loop);

// Whether the condition of a While is just a variable that starts as true, so that it always makes a pass.
// A target that refuses the node with Limit::Attribute gets such a loop.
bool isDoWhile(const Node& loop);

}  // namespace ferry
