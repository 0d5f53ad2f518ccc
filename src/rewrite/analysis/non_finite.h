// Where a model itself makes infinities or NaN, or tests for them. Some kernels mishandle these, and the guards cost
// time, so only such places get one.
#pragma once

#include <map>

#include "ir/graph.h"

namespace ferry {

struct NonFinite {
  bool infinity = false;
  bool nan = false;

  bool any() const { return infinity || nan; }
  NonFinite& operator|=(NonFinite other) {
    return *this = {.infinity = infinity || other.infinity, .nan = nan || other.nan};
  }
  bool operator==(const NonFinite&) const = default;
};

// Kept by source node, so that it holds for whatever the rules make of a node.
class NonFiniteSites {
 public:
  void find(Graph& graph);
  // What the operands or results of a node may hold.
  NonFinite at(const Origin& origin) const;

 private:
  std::map<uint32_t, NonFinite> bySourceNode_;
};

}  // namespace ferry
