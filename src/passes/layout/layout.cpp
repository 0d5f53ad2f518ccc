#include "passes/layout/layout.h"

#include <algorithm>

#include "ops/shaping.h"
#include "passes/layout/network.h"

namespace ferry {
namespace {

// For each family, the origin of its Transposes. One without any takes that of the nearest which were moved towards it.
std::vector<Origin> originsOfTransposes(const Graph& graph, const Network& network) {
  std::vector<Origin> origins(network.families.size());
  std::vector<size_t> queue;
  for (const Node* node : graph.nodes()) {
    if (!network.isLink(*node)) continue;
    const size_t family = queue.emplace_back(network.members[node->output()->id()].family);
    origins[family] = merged(origins[family], node->origin);
  }
  std::vector<bool> isCrossed(network.arrangements.size());
  for (size_t next = 0; next < queue.size(); ++next)
    for (const Network::Terminal& terminal : network.families[queue[next]].terminals) {
      const Node* node = terminal.node;
      if (!node || !network.arrangements[node->id()] || isCrossed[node->id()]) continue;
      isCrossed[node->id()] = true;
      for (const Value* port : portsOf(*node)) {
        const size_t family = network.members[port->id()].family;
        if (family == Network::none || !origins[family].empty()) continue;
        origins[family] = origins[queue[next]];
        queue.push_back(family);
      }
    }
  return origins;
}

// Rewrites the graph to the network's arrangements, with one Transpose for each tensor and further order.
class Rearranger {
 public:
  Rearranger(Graph& graph, const Network& network)
      : graph_(graph),
        network_(network),
        copies_(network.families.size()),
        origins_(originsOfTransposes(graph, network)) {}

  void run() {
    const std::vector<Node*> nodes = graph_.nodes();
    for (Value* input : graph_.inputs()) offer(input, input, nullptr);
    for (Node* node : nodes) {
      Builder b(*node);
      if (network_.isLink(*node))
        inheritName(*node);
      else if (const auto& arrangement = network_.arrangements[node->id()])
        rebuild(b, *node, *arrangement);
      else
        rewire(b, *node);
    }
    Builder b(graph_);
    for (size_t slot = 0; slot < graph_.outputs().size(); ++slot) {
      Value* output = graph_.outputs()[slot];
      b.origin = output->producer() ? output->producer()->origin : Origin();
      graph_.setOperand({nullptr, slot}, obtain(b, output, nullptr));
    }
    for (Node* node : nodes) graph_.eraseIfDead(node);
  }

 private:
  struct Copy {
    Ints order;  // in the root's axes
    Value* value;
  };

  const Network::Member* memberOf(const Value* old) const {
    const Network::Member& member = network_.members[old->id()];
    return member.family == Network::none ? nullptr : &member;
  }

  // `value` is `old` transposed by `order`, or as it is.
  void offer(const Value* old, Value* value, const Ints* order) {
    if (const Network::Member* member = memberOf(old))
      copies_[member->family].push_back({order ? *order : member->order, value});
  }

  // A value takes its name from a transposition of it that is about to go, so that `verify` can still pair it.
  void inheritName(const Node& link) {
    Value* made = copies_[memberOf(link.output())->family].front().value;
    if (made->name.empty()) made->name = link.output()->name;
  }

  // Of a Transpose that is to give this value: the old ones that led to it, or else those of its family.
  Origin originOf(const Value* old) const {
    Origin origin;
    for (const Node* link = old->producer(); link && network_.isLink(*link); link = link->input()->producer())
      origin = merged(origin, link->origin);
    return origin.empty() ? origins_[memberOf(old)->family] : origin;
  }

  // `old` transposed by `order`, or as it is. For a Reshape, the places of unit axes do not matter.
  Value* obtain(Builder& b, Value* old, const Ints* order, bool isForReshape = false) {
    const Network::Member* member = memberOf(old);
    if (!member) return old;
    const Ints wanted = order ? permuted(member->order, *order) : member->order;
    const Shape& shape = network_.families[member->family].root->shape();
    std::vector<Copy>& copies = copies_[member->family];
    if (const auto same = std::ranges::find(copies, wanted, &Copy::order); same != copies.end()) return same->value;
    const auto alike = std::ranges::find(copies, withoutUnitAxes(wanted, shape),
                                         [&](const Copy& copy) { return withoutUnitAxes(copy.order, shape); });
    if (alike != copies.end() && isForReshape) return alike->value;
    const Copy& from = alike != copies.end() ? *alike : copies.front();
    Value* value = b.add(Transpose{permuted(inverse(from.order), wanted)}, {from.value});
    if (const Origin origin = originOf(old); !origin.empty()) value->producer()->origin = origin;
    if (old->name != from.value->name) value->name = old->name;
    return copies.emplace_back(wanted, value).value;
  }

  // Any order of a tensor reveals its sizes.
  Values anchorsOf(const Node& node) const {
    Values anchors = node.anchors();
    for (Value*& anchor : anchors)
      if (const Network::Member* member = memberOf(anchor)) anchor = copies_[member->family].front().value;
    return anchors;
  }

  void rewire(Builder& b, Node& node) {
    const size_t count = node.inputs().size();
    for (size_t slot = 0; slot < count; ++slot)
      graph_.setOperand({&node, slot}, obtain(b, node.input(slot), nullptr, node.is<Reshape>()));
    const Values anchors = anchorsOf(node);
    for (size_t i = 0; i < anchors.size(); ++i) graph_.setOperand({&node, count + i}, anchors[i]);
    for (Value* output : node.outputs()) offer(output, output, nullptr);
  }

  // Not through Builder, whose inference might give the results other symbols than the graph is written in.
  void rebuild(Builder& b, Node& node, const Arrangement& arrangement) {
    auto order = arrangement.orders.begin();
    Values operands;
    for (Value* input : node.inputs()) operands.push_back(obtain(b, input, &*order++, node.is<Reshape>()));
    Types results;
    for (const Value* output : node.outputs())
      results.push_back(output->type().withShape(permuted(output->shape(), *order)));
    const auto [op, inputs] = arranged(b, node, arrangement, operands);
    Node* rebuilt = graph_.addNode(op, inputs, anchorsOf(node), results, &node);
    rebuilt->origin = node.origin;
    for (size_t i = 0; i < results.size(); ++i) {
      rebuilt->output(i)->name = node.output(i)->name;
      offer(node.output(i), rebuilt->output(i), &*order);
    }
  }

  Graph& graph_;
  const Network& network_;
  std::vector<std::vector<Copy>> copies_;  // by family; the first is the one that its producer makes
  std::vector<Origin> origins_;            // by family
};

}  // namespace

void minimiseTransposes(Graph& graph, const Target& target) {
  for (Graph* each : withSubgraphs(graph)) {
    if (std::ranges::none_of(each->nodes(), &Node::is<Transpose>)) continue;
    Network network(*each);
    solve(network, target);
    Rearranger(*each, network).run();
  }
}

}  // namespace ferry
