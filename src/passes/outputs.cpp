#include "passes/outputs.h"

#include <set>

#include "ir/core_ops.h"
#include "ops/shaping.h"

namespace ferry {

std::vector<Problem> separateOutputs(Graph& graph, const Target& target) {
  std::vector<Problem> problems;
  std::set<size_t> seen;
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot) {
    Value* output = graph.outputs()[slot];
    if (output->producer() && !output->producedBy<Sizes>() && seen.insert(output->id()).second) continue;
    // Not through Builder, which would fold a constant's copy away.
    Node* copy = graph.addNode(Identity(), {output}, {}, {output->type()}, nullptr);
    if (output->producer()) copy->origin = output->producer()->origin;
    graph.setOperand({nullptr, slot}, copy->output());
    for (const Problem& problem : legalise(*copy, target))
      problems.push_back({problem.origin, message("its output ", output->name, " needs a copy, but ", problem.reason)});
  }
  return problems;
}

}  // namespace ferry
