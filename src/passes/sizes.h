// Turns Dims into the small integer computations that give their values at run time.
#pragma once

#include <functional>
#include <map>

#include "ir/builder.h"
#include "passes/legalise.h"
#include "rewrite/target.h"

namespace ferry {

// Makes a node acceptable, and gives what kept it from that.
using LegaliseSizes = std::function<std::vector<Problem>(Node&)>;

// A vector, with each number saturated to the type.
Tensor saturatedSizes(Ints numbers, DType dtype);

// Serves one walk through one graph, and computes each size once. Every node that it adds is legal for the target.
class SizeComputer {
 public:
  // Computes in `type`, to which literals are saturated.
  SizeComputer(Graph& graph, const Target& target, DType type, const LegaliseSizes& legalise);

  // Lets later sizes be read off this node's results, which is shorter than working out their formulas.
  void notice(const Node& node);

  // Adds the nodes in front of `user`, which must not come before an earlier one.
  Value* compute(Node& user, const Shape& elements, DType dtype, const Ints& shape);

 private:
  void notice(Value* value);
  Value* add(const Op& op, const Values& inputs);
  Value* literal(const Ints& values, DType dtype);
  Value* vectorOf(const Shape& elements);
  Value* scalarOf(const Dim& dim);
  Value* evaluate(const Dim& dim);
  Value* divide(const Dim& dividend, const Dim& divisor);
  Value* quotient(const Values& operands, bool isNonNegative);
  Value* read(const Anchor& anchor);
  Value* sizesIn(Value* anchor);

  Graph& graph_;
  const Target& target_;
  DType type_;
  const LegaliseSizes& legalise_;
  Node* user_ = nullptr;
  struct Sighting {
    Anchor anchor;
    int64_t excess;  // of the axis over the formula
  };
  std::map<Dim, Sighting, Dim::Before> sightings_;
  std::map<Dim, Value*, Dim::Before> scalars_;  // each of shape [1]
  std::vector<std::pair<Shape, Value*>> recentVectors_;
  std::map<size_t, Value*> anchorSizes_;  // by the anchor's id
};

}  // namespace ferry
