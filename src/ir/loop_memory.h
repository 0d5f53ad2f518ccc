// Builder needs a few rounds to settle a loop's variables, and builds the loops inside it in each. So that the time
// does not multiply with each level, a deeply nested loop first tries what it settled on the last time.
#pragma once

#include "ir/graph.h"

namespace ferry {

struct SettledVariable {
  bool isFixed = false;
  Ints changingAxes;
  std::optional<Type> item;  // of a list that starts unwritten
};

using SettledLoop = std::vector<SettledVariable>;

// Lives while one loop is built. What it keeps lasts as long as the outermost loop's.
class LoopMemory {
 public:
  LoopMemory(const Origin& origin, const Values& initial);
  LoopMemory(const LoopMemory&) = delete;
  ~LoopMemory();

  // Only a guess. Null near the top, where rounds are cheap and may find more fixed sizes.
  const SettledLoop* recall() const;
  void keep(SettledLoop settled) const;

 private:
  Ints key_;
};

}  // namespace ferry
