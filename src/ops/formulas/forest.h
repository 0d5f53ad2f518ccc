// Ensembles of decision trees. All trees take each step down together, by gathering from tables of their nodes, so the
// weights grow with the number of nodes and the graph only with the depth.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

struct Forest {
  // A branch's index, or ~index for a leaf.
  using Place = int32_t;

  struct Branch {
    double threshold;
    int32_t feature;
    Place ifTrue;
    Place ifFalse;
    Binary::Kind test;  // a comparison of the feature with the threshold
    bool isTrueForNan;  // beside what the comparison itself says
  };

  // What a leaf gives to one of the targets.
  struct Vote {
    int32_t leaf;
    int32_t target;
    double weight;
  };

  std::vector<Place> roots;
  std::vector<Branch> branches;
  int32_t leafCount = 0;
  int64_t targetCount = 0;
  std::vector<Vote> votes;
};

// The way of each row of features down each tree.
class Descent {
 public:
  // `rows` is [rows, features]. The forest, whose indices are checked here, must outlive this object.
  Descent(const Expr& rows, const Forest& forest);

  // [rows, targets]: the Sum, Min or Max of the votes of the leaves that a row reaches, and 0 where there are none.
  Expr combined(Reduce::Kind how, DType dtype) const;
  // Bool [rows, targets]
  Expr hasVotes() const;
  // Whether some tree votes for the target at each of its leaves.
  std::vector<bool> alwaysHasVotes() const;

 private:
  Expr combined(const std::vector<Forest::Vote>& votes, Reduce::Kind how, DType dtype) const;
  // For each target, the trees that vote for it. Empty unless trees keep to one target each, in about even numbers.
  std::vector<Ints> treesByTarget() const;

  const Forest& forest_;
  std::vector<int32_t> treeOfLeaf_;
  Expr leaves_;  // int32 [trees, rows]
};

}  // namespace ferry
