// Runs a graph on tensors. Composites without a kernel run through their decomposition.
#pragma once

#include "ir/graph.h"

namespace ferry {

struct RunOptions {
  // More passes through loop bodies than this, all told, are an error.
  int64_t mostIterations = 1'000'000;
  // Random ops give the same numbers in every graph and run. Without this they are an error.
  bool seedsRandomOps = true;
  // Stands in for each node of the outermost graph, and may look at or change what goes in and comes out.
  // Inputs beyond the node's own count as constants.
  using Step = std::function<std::vector<Tensor>(std::vector<Tensor> inputs)>;
  std::function<std::vector<Tensor>(const Node& node, std::vector<Tensor> inputs, const Step& step)> around;
};

std::vector<Tensor> run(const Graph& graph, std::vector<Tensor> inputs, const RunOptions& options = {});

// One node whose attributes have no symbols.
std::vector<Tensor> run(const Node& node, std::vector<Tensor> inputs, const RunOptions& options = {});

}  // namespace ferry
