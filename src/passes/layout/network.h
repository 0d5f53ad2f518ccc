// A graph seen without its Transposes: each tensor, and the axis order in which each node makes or uses it.
#pragma once

#include "passes/layout/arrangement.h"

namespace ferry {

struct Network {
  explicit Network(Graph& graph);

  // One end of a tensor. Without a node it is an input or output of the graph.
  struct Terminal {
    const Node* node;
    size_t port;
    Ints base;  // the order of the value there, in the root's axes
  };
  // A value and all its transpositions.
  struct Family {
    Value* root;
    std::vector<Terminal> terminals;
  };
  struct Member {
    size_t family = none;
    Ints order;  // in the root's axes
  };
  static constexpr size_t none = SIZE_MAX;

  // Whether the node is one of the Transposes that the families stand for.
  bool isLink(const Node& node) const;
  // The order that a terminal needs under an arrangement of its node, or under the current one.
  Ints orderAt(const Terminal& terminal, const Arrangement* arrangement = nullptr) const;

  std::vector<Family> families;
  std::vector<Member> members;                           // by value id; constants and unranked values have no family
  std::vector<std::optional<Arrangement>> arrangements;  // by node id, for the nodes that have been moved
};

// Chooses the nodes' arrangements.
void solve(Network& network, const Target& target);

}  // namespace ferry
