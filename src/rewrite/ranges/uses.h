// What the uses of integers reveal about them, in any run that the source completes.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/graph.h"
#include "rewrite/ranges/range.h"

namespace ferry {

struct UseFacts {
  // An index outside its axis stops the source, and so does a size that no tensor can have.
  std::unordered_map<const Value*, Range> limits;
  // Values whose elements, or products of them, are tested for truth or subtracted from 1, as those of masks are.
  std::unordered_set<const Value*> tested;

  // For one graph, without its subgraphs: a use in a branch that is not taken shows nothing.
  void learnFrom(const Graph& graph);
};

}  // namespace ferry
