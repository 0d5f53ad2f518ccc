// What the respelling of one ATen op works with.
//
// A parameter is an argument's name in native_functions.yaml, or its position. Any argument may be a literal or a
// computed value, so these functions stand in for NodeContext's. An argument that is left out gets the row's default.
#pragma once

#include "formats/import/node_context.h"
#include "formats/pytorch/call.h"

namespace ferry::pytorch {

class Reading : public NodeContext {
 public:
  Reading(Builder& b, const Values& inputs, const Translation& translation, const Call& call);

  // Marks it as consumed. Null for one that is left out or None.
  const Argument* find(Parameter parameter) const;
  const Argument& argument(Parameter parameter) const;
  const Item& item(Parameter parameter) const;

  // A tensor, or a number as a scalar.
  Expr operator[](Parameter parameter) const;
  Value* optional(Parameter parameter) const;
  // The same in the result's element type, to which PyTorch promotes the operands of most ops.
  Expr promoted(Parameter parameter) const { return (*this)[parameter].cast(resultType()); }
  Expr promoted(Parameter parameter, double fallback) const;
  // Null where a list has None.
  Values list(Parameter parameter) const;

  // Numbers that may be known only at run time.
  Shape sizes(Parameter parameter) const;
  Dim size(Parameter parameter, std::optional<Dim> fallback = {}) const;
  // Known numbers. A list gives its fallback when it is absent or empty.
  Ints ints(Parameter parameter, Ints fallback = {}) const;
  int64_t integer(Parameter parameter, std::optional<int64_t> fallback = {}) const;
  double real(Parameter parameter, std::optional<double> fallback = {}) const;
  // One number for each of `count` axes, where a single one stands for all.
  Ints perAxis(Parameter parameter, int64_t count, Ints fallback) const;
  // An axis of the first argument.
  int64_t axis(Parameter parameter, std::optional<int64_t> fallback = {}) const;

  const Item& result() const;
  DType resultType() const { return widened(result().dtype); }
  // Refuses a node whose flag says that it was exported in training mode.
  void refuseTraining(std::string_view flagName) const;

  const Translation& translation;
  const Call& call;

 private:
  Value* valueOf(const Item& item) const;
};

// The sizes that the export fixed for the item that `value` holds, and -1 for the others.
Ints recordedSizes(const Item& item, const Value* value);

// The node's results, in the types that the graph records for them.
Values translateCall(const Call& call, const Translation& translation);

}  // namespace ferry::pytorch
