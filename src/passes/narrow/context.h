// What the passes of narrow.h share.
#pragma once

#include "ir/builder.h"
#include "rewrite/ranges/ranges.h"
#include "rewrite/target.h"

namespace ferry {

struct NarrowingContext {
  const Target& target;
  ValueRanges& ranges;

  // The target's answer for the op on vectors of this type.
  Verdict probe(const Op& op, DType dtype) const;
  // A missing op only counts where the type is scarce, since its formula would otherwise keep the type.
  bool refusesType(const Node& node, bool isScarce) const;
  // Gives the node's uses to `results`, and leaves it to be dropped.
  void replace(Node& node, const Values& results, std::string_view why) const;
  // Replaces the node by what `formula` builds, and gives the new nodes. None if the formula declines.
  std::vector<Node*> expand(Node& node, const std::function<Values(Builder&)>& formula) const;
};

// Each handles one graph, without its subgraphs.
void widenBFloat16(Graph& graph, const NarrowingContext& context);
void narrowDoubles(Graph& graph, const NarrowingContext& context);
void narrowIntegers(Graph& graph, const NarrowingContext& context);
// Turns sizes whose formulas may overflow int32, in which the emitter computes them, into int64 nodes.
void spellOutWideSizes(Graph& graph, const NarrowingContext& context);

// A value that is only kept for its shape may as well be one of these, which have the same.
void moveAnchors(Value* value, const Values& standIns);

}  // namespace ferry
