// Chooses the scale and zero point of each activation, from its values and from what becomes of them.
#pragma once

#include "ops/attributes/clamp.h"
#include "passes/quantize/calibration.h"
#include "passes/quantize/quantize.h"

namespace ferry {

class Ranges {
 public:
  // `isQuantized` says which nodes are meant to run in integers of this type.
  Ranges(const Graph& graph, DType dtype, const Calibration& calibration, NodeFilter isQuantized, double headroom = 1,
         bool isSymmetric = false);

  DType dtype() const { return dtype_; }
  Element of(const Value* value);
  // For a result whose kernel leaves no choice.
  void impose(const Value* value, const Element& element) { elements_[value->id()] = element; }

  // The value's users give the same results for everything beyond this range, to within their own rounding.
  Clamp usefulPartOf(const Value* value) const;

 private:
  Element choose(const Value* value);
  std::optional<Element> followingOperand(const Node& node);

  DType dtype_;
  double headroom_;  // over what the samples reached
  bool isSymmetric_;
  const Calibration& calibration_;
  NodeFilter isQuantized_;
  std::vector<std::optional<Element>> elements_;  // by value id
};

// Whether the value is an output of the graph, or only selections and a softmax lie in between.
bool reachesOutput(const Value* value);

// Whether the op only picks among its operands' elements, so that quantizing it gains nothing by itself.
bool onlySelects(const Op& op);

}  // namespace ferry
