#include "rewrite/analysis/loops.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/shaping.h"
#include "rewrite/analysis/values.h"

namespace ferry {
namespace {

bool usesSize(const Graph& graph, const Dim& size) {
  return std::ranges::any_of(graph.nodes(),
                             [&](const Node* node) { return std::ranges::count(node->op().symbols(), size) > 0; });
}

// Whether the node compares a counter with a small number.
bool endsSoon(const Node* node) {
  constexpr double fewPasses = 128;
  const Constant* limit = node->op() == Binary{Binary::Less} ? node->input(1)->constant() : nullptr;
  return limit && isInteger(limit->dtype()) && limit->uniformValue().value_or(0) <= fewPasses;
}

}  // namespace

Ints shortVariables(const Node& loop) {
  const Graph& body = *loop.subgraphs[1];
  Ints indices = sequence(0, std::ssize(loop.outputs()));
  std::erase_if(indices, [&](int64_t index) {
    const Value* before = body.inputs()[index];
    return !before->type().isRanked() || before->rank() == 0 || before->dim(0) == body.outputs()[index]->dim(0) ||
           loop.input(index)->dim(0).lowerBound() >= spareRows;
  });
  return indices;
}

bool isOnlyAppendedTo(const Node& loop, size_t index) {
  const Graph& condition = *loop.subgraphs[0];
  const Graph& body = *loop.subgraphs[1];
  const Value* before = body.inputs()[index];
  const Value* after = body.outputs()[index];
  const auto* join = after->producedBy<Concat>();
  return join && join->axis == 0 && after->producer()->input() == before && before->uses().size() == 1 &&
         after->uses().size() == 1 && condition.inputs()[index]->uses().empty() &&
         !usesSize(condition, before->dim(0)) && !usesSize(body, before->dim(0));
}

Ints collectingVariables(const Node& loop) {
  Ints indices = sequence(0, std::ssize(loop.outputs()));
  std::erase_if(indices, [&](int64_t index) {
    const Value* list = loop.input(index);
    if (!list->type().isRanked() || list->isQuantized() || !loop.subgraphs[1]->inputs()[index]->type().isRanked() ||
        !isOnlyAppendedTo(loop, static_cast<size_t>(index)))
      return true;
    const Values& operands = loop.subgraphs[1]->outputs()[index]->producer()->inputs();
    const Shape row = joined({1}, part(list->shape(), 1, list->rank()));
    return operands.size() != 2 || operands[1]->type() != list->type().withShape(row) || !isStatic(row) ||
           elementCount(row) == 0;
  });
  return indices;
}

bool mayCollectManyRows(const Node& loop) {
  const auto isLoop = [](const Node* node) { return node->is<While>(); };
  for (const Graph* graph : withSubgraphs(*loop.subgraphs[1]))
    if (std::ranges::any_of(graph->nodes(), isLoop)) return false;
  return !collectingVariables(loop).empty() && std::ranges::none_of(loop.subgraphs[0]->nodes(), endsSoon);
}

bool isDoWhile(const Node& loop) {
  const Value* proceeds = loop.subgraphs[0]->outputs()[0];
  if (proceeds->producedBy<Identity>()) proceeds = proceeds->producer()->input();
  const Constant* first = proceeds->isInput() ? loop.input(inputSlotOf(proceeds))->constant() : nullptr;
  return first && first->uniformValue() == 1.0;
}

}  // namespace ferry
