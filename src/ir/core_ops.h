// The ops that Builder itself creates or reasons about. All others are in ops/.
#pragma once

#include "ir/constant.h"
#include "ir/op.h"

namespace ferry {

// A small integer or bool tensor of sizes, such as another tensor's shape: a constant but for its symbols.
// No target sees it: the writer kit computes it from the inputs' shapes.
struct Sizes {
  static constexpr std::string_view name = "Sizes";
  Shape elements;
  Ints shape;
  Element element = DType::Int64;
  bool isSealed = false;  // arithmetic on it stays in nodes, instead of folding into its formulas

  void fields(Fields& field);
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

// Gives names to the elements of an integer tensor, saturated to int32, so that attributes can use them as sizes.
// Its result only serves as an anchor, and no target sees it.
struct ReadSizes {
  static constexpr std::string_view name = "ReadSizes";
  Shape symbols;

  void fields(Fields& field) { field("symbols", symbols); }
  Type infer(Operands operands) const;
};

// Turns quantized or half-precision elements into float32. Of a constant it is the compact way to store weights, so it
// is never folded, and ops that only move those weights are applied underneath it.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";
  static constexpr bool seesQuantization = true;

  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands operands) const;
};

// If(condition, captures...) runs subgraph 0 or, if the condition is false, subgraph 1. Both take the captures.
// The condition is a bool scalar.
struct If {
  static constexpr std::string_view name = "If";
  static constexpr bool seesQuantization = true;

  Types infer(Operands operands) const;  // never called: see Builder::conditional
};

// While(variables..., captures...) gives the variables' last values. Subgraph 0 is the condition and gives a bool
// scalar, subgraph 1 is the body and gives the next values. Both take the variables, then the captures.
struct While {
  static constexpr std::string_view name = "While";
  static constexpr bool seesQuantization = true;

  Types infer(Operands operands) const;  // never called: see Builder::loop
};

// An op that we do not model. Only a writer of the same family of formats can emit it again.
struct Opaque {
  static constexpr std::string_view name = "Opaque";
  static constexpr bool seesQuantization = true;
  std::string family;
  std::string code;                      // the format's name for the op
  std::shared_ptr<const void> original;  // what the family's reader leaves for its writer
  Types results;

  std::string_view label() const { return code; }
  Types infer(Operands /*operands*/) const { return results; }
};

// The constant behind a value that is one, or is a Dequantize of one; otherwise null.
const Constant* weightsOf(const Value* value);

// The elements of a small integer or bool value, if they are known as Dims.
std::optional<Shape> knownSizes(const Value* value);
constexpr int64_t mostSizeElements = 64;

}  // namespace ferry
