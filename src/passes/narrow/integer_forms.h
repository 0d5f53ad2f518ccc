// What 32-bit tensors can tell of an int64 value.
#pragma once

#include <unordered_map>

#include "ops/formulas/halves.h"
#include "rewrite/ranges/ranges.h"

namespace ferry {

// A float32 that is off by a few roundings of the number's size plus `offset`.
struct Estimate {
  Value* value = nullptr;
  double offset = 0;    // the most that was added on the way, and may have cancelled
  bool isMask = false;  // it comes from masks, whose sums and products neither cancel nor overflow
};

// Each is null where it cannot be had.
struct Forms {
  Value* low = nullptr;  // the low 32 bits
  Value* high = nullptr;
  Value* saturated = nullptr;  // the nearest int32
  Estimate estimate;
};

// The forms of the values that the target cannot compute whole. Those of any other value are Casts of it.
class IntegerForms {
 public:
  // High halves cost many nodes, and only pay where the target has no int64 arithmetic.
  IntegerForms(ValueRanges& ranges, bool usesHalves) : ranges_(ranges), usesHalves_(usesHalves) {}

  bool has(const Value* value) const { return forms_.contains(value); }
  const Forms& at(const Value* value) const { return forms_.at(value); }
  // Works out the forms of a node's int64 results from those of its operands.
  void derive(Builder& b, const Node& node);
  // The same for a Cast of a float.
  void deriveFromFloat(Builder& b, const Node& cast);

  // These give null where the form cannot be had.
  Value* low(Builder& b, Value* value);
  Value* saturated(Builder& b, Value* value);
  // Exact up to 2^23, and beyond that off by a few roundings.
  Value* float32(Builder& b, Value* value);
  // For a value that fits in int32.
  Value* int32(Builder& b, Value* value);

  bool hasHalves(const Values& values);
  Halves halves(Builder& b, Value* value);

 private:
  Estimate estimate(Builder& b, Value* value);
  std::vector<Estimate> estimateResults(Builder& b, const Node& node);
  Estimate estimateSum(Builder& b, const Node& node);
  Estimate estimateProduct(Builder& b, const Node& node);
  bool isMask(const Value* value);

  ValueRanges& ranges_;
  bool usesHalves_;
  std::unordered_map<const Value*, Forms> forms_;
};

// Integers up to this size differ from every other integer's float32 form.
constexpr double largestSharpFloat = 0x1p23 - 1;

// Of one that float32 holds.
bool isCastOfFloat(const Value* value);

// The node's op on other forms of its data. Empty if one of them is null.
Values applyToForms(Builder& b, const Node& node, const std::function<Value*(Value*)>& formOf);

}  // namespace ferry
