#include "rewrite/analysis/sequence_loop.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/indexing.h"
#include "ops/shaping.h"
#include "rewrite/analysis/values.h"

namespace ferry {

std::optional<SequenceLoop> SequenceLoop::of(const Node& loop) {
  const Graph& body = *loop.subgraphs[1];
  SequenceLoop found(loop);
  for (size_t slot = loop.outputs().size(); slot < body.inputs().size(); ++slot)
    for (const Use& use : body.inputs()[slot]->uses()) {
      const auto* gather = use.node && use.slot == 0 ? use.node->as<Gather>() : nullptr;
      if (!gather || gather->axis != 0 || !found.isCount(use.node->input(1))) continue;
      found.sequence = loop.input(slot);
      found.row = use.node->output();
      return found.endsWithSequence(loop.subgraphs[0]->outputs()[0]) ? std::optional(found) : std::nullopt;
    }
  return std::nullopt;
}

bool SequenceLoop::isCounter(size_t variable) const {
  const Graph& body = *loop_->subgraphs[1];
  const Value* next = body.outputs()[variable];
  return isMadeBy(next, Binary{Binary::Add}) && next->rank() == 0 &&
         next->producer()->input() == body.inputs()[variable] && knownSizes(next->producer()->input(1)) == Shape{1} &&
         knownSizes(loop_->input(variable)) == Shape{0};
}

bool SequenceLoop::collects(size_t variable, const Value* item) const {
  const Graph& body = *loop_->subgraphs[1];
  const Node* update = body.outputs()[variable]->producer();
  if (!update || !update->is<UpdateSlice>() || update->input() != body.inputs()[variable] ||
      !isRowOf(update->input(1), item) || loop_->input(variable)->shape() != joined({sequence->dim(0)}, item->shape()))
    return false;
  return std::ranges::any_of(update->anchors(), [&](const Value* anchor) {
    const auto* read = anchor->producedBy<ReadSizes>();
    return read && read->symbols == Shape{update->as<UpdateSlice>()->begin[0]} && isCount(anchor->producer()->input());
  });
}

bool SequenceLoop::isCount(const Value* value) const {
  const size_t slot = inputSlotOf(value);
  return slot < loop_->outputs().size() && isCounter(slot);
}

bool SequenceLoop::endsWithSequence(const Value* condition) const {
  const Node* node = condition->producer();
  if (isMadeBy(condition, Binary{Binary::And}))
    return endsWithSequence(node->input(0)) && endsWithSequence(node->input(1));
  return isMadeBy(condition, Binary{Binary::Less}) && isCount(node->input(0)) &&
         knownSizes(node->input(1)) == Shape{sequence->dim(0)};
}

bool isRowOf(const Value* value, const Value* item) {
  return value->producedBy<Reshape>() && value->producer()->input() == item &&
         value->shape() == joined({1}, item->shape());
}

}  // namespace ferry
