// The changes to a model's inputs and outputs that options can ask for.
#pragma once

#include "ir/graph.h"
#include "ops/attributes/window.h"

namespace ferry {

// The layout of a tensor of rank 4, as the nearest spatial op that shares its axes sees it.
std::optional<Layout> imageLayoutOf(Value* value);

// The input or output, which has rank 4 and the other layout now, gets this one.
void setInputLayout(Graph& graph, size_t index, Layout layout);
void setOutputLayout(Graph& graph, size_t index, Layout layout);

// The graph computes (x - mean) / deviation itself, so the input takes plain x. Both have one entry for each index
// along `axis`.
void normalizeInput(Graph& graph, size_t index, int64_t axis, const std::vector<double>& mean,
                    const std::vector<double>& deviation);

// An int64 input or output becomes int32.
void narrowInput(Graph& graph, size_t index);
void narrowOutput(Graph& graph, size_t index);

}  // namespace ferry
