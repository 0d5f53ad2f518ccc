// A While that makes one pass for each row of a tensor, in order.
#pragma once

#include "ir/graph.h"

namespace ferry {

class SequenceLoop {
 public:
  // Nothing unless the loop is provably such.
  static std::optional<SequenceLoop> of(const Node& loop);

  // Whether the variable counts the passes from zero.
  bool isCounter(size_t variable) const;
  // Whether the variable collects `item`, a value of the body, with a row for each pass.
  bool collects(size_t variable, const Value* item) const;

  Value* sequence = nullptr;  // outside the loop
  Value* row = nullptr;       // in the body

 private:
  explicit SequenceLoop(const Node& loop) : loop_(&loop) {}
  bool isCount(const Value* value) const;  // of either subgraph
  bool endsWithSequence(const Value* condition) const;

  const Node* loop_;
};

// Whether `value` is `item` with a first axis of size 1.
bool isRowOf(const Value* value, const Value* item);

}  // namespace ferry
