#include "passes/io_layout.h"

#include <algorithm>

#include "ir/builder.h"
#include "ops/shaping.h"
#include "passes/layout/arrangement.h"

namespace ferry {
namespace {

constexpr int64_t imageRank = 4;

Layout opposite(Layout layout) {
  return layout == Layout::ChannelsFirst ? Layout::ChannelsLast : Layout::ChannelsFirst;
}

bool isImage(const Value* value) {
  return value->type().isRanked() && value->rank() == imageRank && !value->constant();
}

// For each axis of `value`, the axis of the tensor that the search began at.
struct Visit {
  Value* value;
  Ints axes;
};

std::vector<const Node*> neighboursOf(const Value* value) {
  std::vector<const Node*> nodes{value->producer()};
  for (const Use& use : value->uses()) nodes.push_back(use.node);
  std::erase(nodes, nullptr);
  return nodes;
}

std::vector<Visit> across(const Node& node, const Visit& from) {
  if (const auto* transpose = node.as<Transpose>()) {
    if (from.value == node.input()) return {{node.output(), permuted(from.axes, transpose->permutation)}};
    return {{node.input(), permuted(from.axes, inverse(transpose->permutation))}};
  }
  std::vector<Visit> visits;
  if (node.op().alignment(typesOf(node.inputs())))
    for (Value* port : portsOf(node))
      if (isImage(port)) visits.push_back({port, from.axes});
  return visits;
}

}  // namespace

std::optional<Layout> imageLayoutOf(Value* value) {
  if (!isImage(value)) return std::nullopt;
  std::vector<bool> isSeen(value->graph().valueCount());
  std::vector<Visit> queue{{value, sequence(0, imageRank)}};
  for (size_t next = 0; next < queue.size(); ++next) {
    const Visit visit = queue[next];
    if (isSeen[visit.value->id()]) continue;
    isSeen[visit.value->id()] = true;
    for (const Node* node : neighboursOf(visit.value)) {
      const std::optional<Layout> layout = layoutOf(node->op());
      if (layout && (visit.value == node->input() || visit.value->producer() == node)) {
        for (const Layout candidate : {*layout, opposite(*layout)})
          if (visit.axes[channelAxis(*layout, imageRank)] == channelAxis(candidate, imageRank)) return candidate;
        return std::nullopt;
      }
      for (Visit& further : across(*node, visit)) queue.push_back(std::move(further));
    }
  }
  return std::nullopt;
}

void setInputLayout(Graph& graph, size_t index, Layout layout) {
  Value* old = graph.inputs()[index];
  const Ints change = layoutChange(opposite(layout), layout, imageRank);
  Value* input = graph.exchangeInput(index, old->type().withShape(permuted(old->shape(), change)));
  graph.replace(old, Builder(graph, graph.first()).add(Transpose{inverse(change)}, {input}));
}

void setOutputLayout(Graph& graph, size_t index, Layout layout) {
  const Transpose change{layoutChange(opposite(layout), layout, imageRank)};
  graph.setOperand({nullptr, index}, Builder(graph).add(change, {graph.outputs()[index]}));
}

}  // namespace ferry
