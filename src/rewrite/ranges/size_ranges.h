// How large the formulas of sizes get.
#pragma once

#include <map>
#include <set>

#include "ir/graph.h"
#include "rewrite/ranges/range.h"

namespace ferry {

// The one premise of the range analysis: no tensor has more elements than this, which are 2 GiB of float32, and no
// loop makes more passes.
constexpr double largestCount = 0x1p29;

class SizeRanges {
 public:
  // The tensors of `graph` exist in every run.
  explicit SizeRanges(const Graph* graph = nullptr) : graph_(graph) {}

  // For a symbol that stands for a tensor's element.
  void bind(const Dim& symbol, const Range& range) { symbols_.insert_or_assign(symbol, range); }

  Range of(const Dim& dim);
  // For the size of an axis, or a product of one tensor's sizes.
  static Range ofCount(const Dim& count);
  // Whether int32 arithmetic gives the formula's value.
  bool isExactInInt32(const Dim& dim);

 private:
  bool dividesElementCount(const Dim& dim);
  bool hasExactLowBits(const Dim& dim);

  const Graph* graph_;
  std::map<Dim, Range, Dim::Before> symbols_;
  std::optional<std::set<Dim, Dim::Before>> elementCounts_;
  std::map<Dim, bool, Dim::Before> isDivisor_;
};

}  // namespace ferry
