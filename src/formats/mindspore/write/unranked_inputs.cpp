#include "formats/mindspore/write/unranked_inputs.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "ops/shaping.h"

namespace ferry::mindspore {
namespace {

bool needsSizesOfUnranked(const Node* node) {
  const bool needsSizes = node->is<ShapeOf>() || (node->is<Reshape>() && elementCount(node->output()->shape()) != 1);
  if (needsSizes) return !node->input()->type().isRanked();
  for (const auto& graph : node->subgraphs)
    if (std::ranges::any_of(graph->nodes(), needsSizesOfUnranked)) return true;
  return false;
}

// Follows the values that inherit the input's unknown rank.
bool mayPassForScalar(const Value* input) {
  std::vector<const Value*> unranked{input};
  std::set<const Node*> seen;
  for (size_t i = 0; i < unranked.size(); ++i)  // NOLINT(modernize-loop-convert): the list grows
    for (const Use& use : unranked[i]->uses()) {
      if (!use.node || !seen.insert(use.node).second) continue;
      if (needsSizesOfUnranked(use.node)) return false;
      for (const Value* result : use.node->outputs())
        if (!result->type().isRanked()) unranked.push_back(result);
    }
  return true;
}

}  // namespace

void checkUnrankedInputs(const kit::Terms& inputs) {
  for (const kit::Term* input : inputs)
    if (!input->type.isRanked() && !mayPassForScalar(input->value))
      unsupported("the input ", input->name, " has no known rank, and MindSpore Lite would take it for a scalar. Give ",
                  option("inputShapes"));
}

}  // namespace ferry::mindspore
