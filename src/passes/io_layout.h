// --io-layout: the one change of axis order that reaches a model's interface.
#pragma once

#include "ir/graph.h"
#include "ops/support/window.h"

namespace ferry {

// The layout of a tensor of rank 4, as the nearest spatial op that shares its axes sees it.
std::optional<Layout> imageLayoutOf(Value* value);

// The input or output, which has rank 4 and the other layout now, gets this one.
void setInputLayout(Graph& graph, size_t index, Layout layout);
void setOutputLayout(Graph& graph, size_t index, Layout layout);

}  // namespace ferry
