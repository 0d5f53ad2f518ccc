// The axis orders in which one node can run.
#pragma once

#include "ir/builder.h"
#include "rewrite/target.h"

namespace ferry {

// A node's ports are its operands, then its results.
Values portsOf(const Node& node);

// Constants take any order at no cost.
bool isFreeToReorder(const Value* value);

struct Arrangement {
  std::vector<Ints> orders;  // for each port, the transposition that the node sees in place of the value
  Ints frame;                // of an op with an alignment: the order of its common axes
  int64_t cost = 0;          // of reordering operands of lower rank

  static Arrangement original(const Node& node);
};

// The arrangement in which the node sees `port` transposed by `order`, if the op allows it and the target accepts it.
std::optional<Arrangement> arrange(const Node& node, size_t port, const Ints& order, const Target& target);

// The op and the operands for running the node so arranged. `operands` are in their new orders already, but for those
// that are free to reorder or of lower rank.
std::pair<Op, Values> arranged(Builder& b, const Node& node, const Arrangement& arrangement, Values operands);

// What one more order of a value costs: its bytes, and something for the extra op.
int64_t transposeCost(const Type& type);

// An order without its axes of size 1. Values whose orders agree in this differ by a mere Reshape.
Ints withoutUnitAxes(Ints order, const Shape& shape);

}  // namespace ferry
