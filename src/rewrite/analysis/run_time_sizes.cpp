#include "rewrite/analysis/run_time_sizes.h"

#include <algorithm>

#include "ops/shaping.h"

namespace ferry {
namespace {

// One dynamic size of a reshape is written as -1.
bool takesComputedSizes(const Node& node) {
  if (const auto* reshape = node.as<Reshape>())
    return std::ranges::count_if(reshape->shape, std::not_fn(&Dim::isStatic)) > 1;
  return !node.op().symbols().empty();
}

}  // namespace

bool isSizedWhileRunning(const Value* value) {
  if (value->graph().isNested) return true;
  std::vector<bool> isSeen(value->graph().nodeCount());
  for (std::vector<const Node*> pending{value->producer()}; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!node || isSeen[node->id()]) continue;
    isSeen[node->id()] = true;
    if (!node->subgraphs.empty() || takesComputedSizes(*node)) return true;
    for (const Value* input : node->inputs()) pending.push_back(input->producer());
  }
  return false;
}

}  // namespace ferry
