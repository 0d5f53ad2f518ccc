// Input axes that share a name should have one size, but exporters also give unrelated axes one name, and runtimes
// accept different sizes for them. So each axis starts with a symbol of its own, and two become one again only where
// the graph shows that they belong together.
#pragma once

#include <map>

#include "ir/graph.h"

namespace ferry {

class NamedAxes {
 public:
  // In `inputs`, the axes that share a name share a symbol.
  explicit NamedAxes(const Types& inputs);

  Types inputTypes() const { return withMerges(inputs_); }

  // Merges the axes that a graph on `inputTypes()` ties together, and says whether there were any. They are those that
  // - an op needs equal, as Concat does on its other axes. Branches and loops may not run, so they prove nothing;
  // - are broadcast together on their way into a product of two computed tensors, as attention's tokens and mask are.
  //   One of these could still be 1, but allowing for that would cost every layer of every transformer.
  bool mergeTiedAxes(const Graph& graph);
  // Says whether any were still apart.
  bool mergeAll();

 private:
  Dim withMerges(const Dim& dim) const;
  Types withMerges(Types types) const;
  Dim byName(const Dim& dim) const;
  void merge(const Dim& a, const Dim& b);
  void mergeForcedBy(const Node& node);
  void mergeBroadcastIn(const Dim& dim);

  struct Axis {
    Dim first;    // the symbol of the first axis with this name
    Dim current;  // the oldest symbol that this one has been merged with
  };
  std::map<Dim, Axis, Dim::Before> axes_;  // by each axis's own symbol
  Types inputs_;
  size_t apartCount_ = 0;  // how many merges are still possible
};

}  // namespace ferry
