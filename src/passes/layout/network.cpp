#include "passes/layout/network.h"

#include "ops/shaping.h"

namespace ferry {

Network::Network(Graph& graph) : members(graph.valueCount()), arrangements(graph.nodeCount()) {
  const auto found = [&](Value* root) {
    if (!root->type().isRanked() || isFreeToReorder(root)) return;
    members[root->id()] = {families.size(), sequence(0, root->rank())};
    families.push_back({root});
  };
  const auto attach = [&](const Values& values, const Node* node) {
    for (size_t port = 0; port < values.size(); ++port)
      if (const Member& member = members[values[port]->id()]; member.family != none)
        families[member.family].terminals.push_back({node, port, member.order});
  };

  for (Value* input : graph.inputs()) found(input);
  attach(graph.inputs(), nullptr);
  for (const Node* node : graph.nodes()) {
    if (isLink(*node)) {
      const Member& operand = members[node->input()->id()];
      members[node->output()->id()] = {operand.family, permuted(operand.order, node->as<Transpose>()->permutation)};
      continue;
    }
    for (Value* output : node->outputs()) found(output);
    attach(portsOf(*node), node);
  }
  attach(graph.outputs(), nullptr);
}

bool Network::isLink(const Node& node) const {
  return node.is<Transpose>() && members[node.input()->id()].family != none &&
         node.input()->element() == node.output()->element();
}

Ints Network::orderAt(const Terminal& terminal, const Arrangement* arrangement) const {
  if (!arrangement && terminal.node && arrangements[terminal.node->id()])
    arrangement = &*arrangements[terminal.node->id()];
  return arrangement ? permuted(terminal.base, arrangement->orders[terminal.port]) : terminal.base;
}

}  // namespace ferry
