#include "passes/interface.h"

#include <algorithm>

#include "ops/formulas/expr.h"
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

// `restore` turns the new input into what the old one was.
void exchangeInput(Graph& graph, size_t index, const Type& type, const std::function<Value*(const Expr&)>& restore) {
  Value* old = graph.inputs()[index];
  Builder b(graph, graph.first());
  graph.replace(old, restore(Expr(b, graph.exchangeInput(index, type))));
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
  const Type& old = graph.inputs()[index]->type();
  const Ints change = layoutChange(opposite(layout), layout, imageRank);
  exchangeInput(graph, index, old.withShape(permuted(old.shape(), change)),
                [&](const Expr& x) { return x.transpose(inverse(change)); });
}

void setOutputLayout(Graph& graph, size_t index, Layout layout) {
  const Transpose change{layoutChange(opposite(layout), layout, imageRank)};
  graph.setOperand({nullptr, index}, Builder(graph).add(change, {graph.outputs()[index]}));
}

void normalizeInput(Graph& graph, size_t index, int64_t axis, const std::vector<double>& mean,
                    const std::vector<double>& deviation) {
  exchangeInput(graph, index, graph.inputs()[index]->type(), [&](const Expr& x) {
    const auto alongChannels = [&](const std::vector<double>& numbers) {
      Builder& b = x.builder();
      return Expr(b, b.constant(Tensor::ofReals(x->dtype(), {std::ssize(numbers)}, numbers)))
          .alongAxis(axis, x->rank());
    };
    return (x - alongChannels(mean)) * (1 / alongChannels(deviation));
  });
}

void narrowInput(Graph& graph, size_t index) {
  exchangeInput(graph, index, graph.inputs()[index]->type().withElement(DType::Int32),
                [](const Expr& x) { return x.cast(DType::Int64); });
}

void narrowOutput(Graph& graph, size_t index) {
  Value* wide = graph.outputs()[index];
  Builder b(graph);
  if (wide->producer()) b.origin = wide->producer()->origin;
  graph.setOperand({nullptr, index}, Expr(b, wide).cast(DType::Int32));
}

}  // namespace ferry
