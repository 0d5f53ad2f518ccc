// Bounds on the elements of a graph's values, which hold in every run that the source completes.
//
// They follow forwards from types, constants and sizes, through branches and loops, and backwards from the uses that
// would stop the source (uses.h). Each value is worked out once in each of a fixed number of sweeps.
#pragma once

#include "rewrite/ranges/size_ranges.h"
#include "rewrite/ranges/uses.h"

namespace ferry {

// When 64-bit numbers may be computed in 32 bits.
enum class Narrowing : uint8_t {
  WhereSafe,
  OnTrust,  // the user vouches for the data, so only the model's own constants can speak against it
};

class ValueRanges {
 public:
  // Knows only what follows from a value's producers.
  ValueRanges() = default;
  // Nodes that are added later are worked out when they are asked about.
  ValueRanges(Graph& graph, Narrowing narrowing);

  Range of(const Value* value) { return factsOf(value).range; }
  // See unwrappedRange.
  Range unwrapped(const Node& node);
  SizeRanges& sizes() { return sizes_; }

  bool isOnTrust() const { return narrowing_ == Narrowing::OnTrust; }
  // Shown, or taken on trust.
  bool fitsInt32(const Value* value);
  // Whether it comes from a wide constant, a uint32, or a product with a factor such as hashes use.
  bool showsWidth(const Value* value) { return factsOf(value).showsWidth; }
  // Whether it holds elements of an integer input that the graph treats as a mask.
  bool isMask(const Value* value) { return factsOf(value).isMask; }

  // A lowered form is harder to bound than the op that it replaces.
  void carryOver(const Value* old, const Value* replacement);

 private:
  struct Facts {
    Range range;
    bool showsWidth = false;
    bool isMask = false;
  };

  const Facts& factsOf(const Value* value);
  std::vector<Range> operandRanges(const Node& node);
  Facts derive(const Value* value);
  void record(const Value* value, Facts facts);

  void sweep(const Graph& graph);
  void sweepBranches(const Node& node);
  void sweepLoop(const Node& node);
  void passIn(const Value* outer, const Value* inner);
  Facts eitherOf(const Value* a, const Value* b);
  double mostPasses(const Node& loop);

  Narrowing narrowing_ = Narrowing::WhereSafe;
  SizeRanges sizes_;
  UseFacts uses_;
  std::unordered_map<const Value*, Facts> facts_;
  std::unordered_map<const Value*, Facts> variables_;  // by a loop's result: what the last sweep showed for all passes
};

}  // namespace ferry
