// ncnn has no integers, so each is held as the nearest float32, which up to 2^24 is the integer itself.
//
// Moving such numbers, taking the larger of two, and comparing one with a small number are right whatever their size.
// Arithmetic is accepted where the graph shows that it stays exact. Numbers that count the elements of dynamic axes,
// and masks, are taken to be small.
#pragma once

#include <unordered_map>

#include "formats/ncnn/write/mats.h"
#include "rewrite/ranges/ranges.h"

namespace ferry::ncnn {

class WholeNumbers {
 public:
  // Knows only what follows from a value's producers.
  WholeNumbers() = default;
  WholeNumbers(Graph& graph, Narrowing narrowing) : ranges_(graph, narrowing) {}

  Verdict check(const Node& node);
  // The result of a node that has passed, brought back into a narrow type that it may have left.
  Term* wrapped(Speller& out, const Node& node, Term* result);

 private:
  bool isExact(const Value* value, int depth = 0);
  bool countsElements(const Value* value, int depth);

  ValueRanges ranges_;
  std::unordered_map<const Value*, bool> isExact_;
};

}  // namespace ferry::ncnn
