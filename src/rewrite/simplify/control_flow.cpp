// Rebuilds an If or a While that carries more than it needs. Builder then captures only what the subgraphs use.
#include <algorithm>

#include "ir/core_ops.h"
#include "rewrite/analysis/values.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

// `all` with `some` at `indices`.
Values merged(Values all, const Ints& indices, const Values& some) {
  for (size_t i = 0; i < indices.size(); ++i) all[indices[i]] = some[i];
  return all;
}

bool hasNeedlessCapture(const Node& node, const Values& arguments, size_t firstCapture) {
  for (size_t i = firstCapture; i < arguments.size(); ++i) {
    const auto isUnused = [&](const auto& subgraph) { return subgraph->inputs()[i]->uses().empty(); };
    if (weightsOf(arguments[i]) || std::ranges::all_of(node.subgraphs, isUnused)) return true;
  }
  return false;
}

Ints usedResults(const Node& node) {
  Ints used = sequence(0, std::ssize(node.outputs()));
  std::erase_if(used, [&](int64_t index) { return node.output(index)->uses().empty(); });
  return used;
}

// Adds the indices below `count` of its graph's inputs that `value` depends on.
void addDependencies(Value* value, int64_t count, std::vector<bool>& isSeen, Ints& indices) {
  for (Values pending{value}; !pending.empty();) {
    value = pending.back();
    pending.pop_back();
    if (isSeen[value->id()]) continue;
    isSeen[value->id()] = true;
    const int64_t index = value->isInput() ? static_cast<int64_t>(inputSlotOf(value)) : count;
    if (index < count && !contains(indices, index)) indices.push_back(index);
    if (const Node* node = value->producer())
      for (const Values* operands : {&node->inputs(), &node->anchors()})
        pending.insert(pending.end(), operands->begin(), operands->end());
  }
}

// The variables that the body changes, and that the condition or a used result depends on.
Ints liveVariables(const Node& loop) {
  const Graph& condition = *loop.subgraphs[0];
  const Graph& body = *loop.subgraphs[1];
  const int64_t count = std::ssize(loop.outputs());
  Ints live = usedResults(loop);
  // Sizes are read off the variables without using them.
  for (int64_t index = 0; index < count; ++index)
    if (body.inputs()[index]->type() != loop.input(index)->type() && !contains(live, index)) live.push_back(index);
  std::vector<bool> isSeen(condition.valueCount());
  addDependencies(condition.outputs()[0], count, isSeen, live);
  isSeen.assign(body.valueCount(), false);
  for (size_t i = 0; i < live.size(); ++i)
    addDependencies(body.outputs()[live[i]], count, isSeen, live);  // NOLINT(modernize-loop-convert): it grows
  std::erase_if(live, [&](int64_t index) { return body.outputs()[index] == body.inputs()[index]; });
  std::ranges::sort(live);
  return live;
}

Rewritten trimIf(const Match& m, Builder& b) {
  const Node& node = m.root();
  const Values captures(node.inputs().begin() + 1, node.inputs().end());
  const Ints used = usedResults(node);
  if (!node.input()->constant() && used.size() == node.outputs().size() && !hasNeedlessCapture(node, captures, 0))
    return {};
  const auto branch = [&](size_t index) {
    return [&, index](Builder& inner) { return permuted(inner.inlined(*node.subgraphs[index], captures), used); };
  };
  return merged(Values(node.outputs().size()), used, b.conditional(node.input(), branch(0), branch(1)));
}

Rewritten trimWhile(const Match& m, Builder& b) {
  const Node& node = m.root();
  const Ints live = liveVariables(node);
  if (live.empty() || (live.size() == node.outputs().size() && !hasNeedlessCapture(node, node.inputs(), live.size())))
    return {};
  const auto run = [&](size_t index, Builder& inner, const Values& now) {
    return inner.inlined(*node.subgraphs[index], merged(node.inputs(), live, now));
  };
  const Values last = b.loop(
      permuted(node.inputs(), live), [&](Builder& inner, const Values& now) { return run(0, inner, now)[0]; },
      [&](Builder& inner, const Values& now) { return permuted(run(1, inner, now), live); });
  return merged({node.inputs().begin(), node.inputs().begin() + std::ssize(node.outputs())}, live, last);
}

}  // namespace

std::vector<Simplification> controlFlowSimplifications() {
  return {
      {.name = "trim-if", .pattern = op<If>(), .rewrite = trimIf, .isExact = true},
      {.name = "trim-while", .pattern = op<While>(), .rewrite = trimWhile, .isExact = true},
  };
}

}  // namespace ferry
