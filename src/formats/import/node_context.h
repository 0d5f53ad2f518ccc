// One node while a reader respells it: its operands, its attributes, and the builder that takes its meaning.
//
//   Expr squeeze(const NodeContext& n) { return n[0].squeeze(n.ints({"axes", 1})); }
//   Expr softmax(const NodeContext& n) { return n[0].apply(Softmax{n.axis("axis", n[0]->rank(), -1)}); }
//
// Each reader derives its own context from this one, with what only its format has.
#pragma once

#include <variant>

#include "base/error.h"
#include "formats/import/listing.h"
#include "ops/formulas/expr.h"

namespace ferry {

// Where a node has a parameter: in the operand with an index, in the attribute with a name, or in whichever it has.
struct Parameter {
  Parameter(std::integral auto index) : index(static_cast<size_t>(index)) {}
  Parameter(const char* name) : name(name) {}
  Parameter(std::string_view name) : name(name) {}
  Parameter(const std::string& name) : name(name) {}
  Parameter(std::string_view name, size_t index) : name(name), index(index) {}

  std::string_view name;
  std::optional<size_t> index;
};

class NodeContext {
 public:
  // `variant` tells apart the ops that share a function.
  NodeContext(Builder& b, Values inputs, const NodeAttributes& attributes, size_t outputCount, int variant = 0);
  explicit NodeContext(const Translation& t, int variant = 0)
      : NodeContext(t.b, t.inputs, t.attributes, t.outputCount, variant) {}

  // An operand that is left out is an error, except to `optional`.
  Expr operator[](size_t index) const { return {b, optional(index)}; }
  Value* optional(size_t index) const;
  const Values& inputs() const;
  size_t inputCount() const { return inputs_.size(); }
  // Refuses an operand that is known only at run time.
  const Constant& constant(Parameter operand) const;

  // Asking for an attribute does not count as reading it.
  bool has(Parameter parameter) const;
  // Whether an operand is there, and is not the empty constant that some exporters write in its place.
  bool hasData(size_t index) const;

  // Known numbers, so an operand must be a constant. A single value is required unless it has a fallback. A list
  // gives its fallback when it is absent or empty.
  int64_t integer(Parameter parameter, std::optional<int64_t> fallback = {}) const;
  double real(Parameter parameter, std::optional<double> fallback = {}) const;
  bool flag(Parameter parameter, bool fallback = false) const { return integer(parameter, fallback ? 1 : 0) != 0; }
  Ints ints(Parameter parameter, Ints fallback = {}) const;
  std::vector<double> reals(Parameter parameter) const;
  // As an index below `rank`.
  int64_t axis(Parameter parameter, int64_t rank, std::optional<int64_t> fallback = {}) const;

  // Required numbers that may be known only at run time. An extent is a size that cannot be negative.
  Shape sizes(Parameter parameter) const;
  Dim size(Parameter parameter) const;
  Shape extents(Parameter parameter) const;
  Dim extent(Parameter parameter) const;

  std::string string(std::string_view name, std::string_view fallback = "") const;
  std::vector<std::string> strings(std::string_view name) const;
  // The position of a text among `names`, the first of which is the default. Any other text is refused.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> names) const {
    return static_cast<Enum>(positionAmong(name, names));
  }
  // For an enum that is generated from the format's schema.
  template <class Enum>
  Enum enumerated(std::string_view name) const {
    return static_cast<Enum>(integer(name, 0));
  }

  // Refuses a node that sets any of these to other than 0, or that has any of these operands.
  void refuseFlags(std::initializer_list<std::string_view> names) const;
  void refuseInputs(std::initializer_list<size_t> indices) const;
  // Refuses a node with an operand after the last that was asked for, as a newer version of its op may have.
  void refuseFurtherInputs() const;

  template <class Enum>
  Enum variant() const {
    return static_cast<Enum>(variant_);
  }
  // The same node with other operands, for an op that is read in terms of another.
  template <class Context>
  Context with(this const Context& self, Values inputs, int variant = 0) {
    Context other = self;
    other.inputs_ = std::move(inputs);
    other.variant_ = variant;
    return other;
  }

  Builder& b;
  const NodeAttributes& attributes;
  size_t outputCount;

 private:
  // Null if the parameter is in an operand, or absent.
  const NodeAttribute* attributeFor(Parameter parameter) const;
  size_t positionAmong(std::string_view name, std::initializer_list<std::string_view> names) const;

  Values inputs_;
  int variant_;
  mutable size_t inputsAskedFor_ = 0;
};

// A function in a reader's table, which gives a node's one result or all of them.
template <class Context>
using Respeller = std::variant<Expr (*)(const Context&), Value* (*)(const Context&), Values (*)(const Context&)>;

template <class Context>
Values respell(const Respeller<Context>& respeller, const Context& n) {
  return std::visit([&](auto function) { return Values{function(n)}; }, respeller);
}

}  // namespace ferry
