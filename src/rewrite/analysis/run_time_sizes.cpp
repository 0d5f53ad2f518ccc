#include "rewrite/analysis/run_time_sizes.h"

namespace ferry {

bool isSizedWhileRunning(const Value* value) {
  if (value->graph().isNested) return true;
  std::vector<bool> isSeen(value->graph().nodeCount());
  for (std::vector<const Value*> pending{value}; !pending.empty();) {
    value = pending.back();
    pending.pop_back();
    if (!value->type().isStatic()) return true;
    const Node* node = value->producer();
    if (!node || isSeen[node->id()]) continue;
    isSeen[node->id()] = true;
    if (!node->subgraphs.empty() || !node->op().symbols().empty()) return true;
    pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
  }
  return false;
}

}  // namespace ferry
