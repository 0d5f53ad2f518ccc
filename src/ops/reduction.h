// Ops that summarise, rank or accumulate along axes.
#pragma once

#include "ops/binary.h"

namespace ferry {

struct Reduce {
  enum Kind : uint8_t { Sum, Mean, Prod, Min, Max, All, Any };
  static constexpr std::string_view name = "Reduce";
  Kind kind;
  Ints axes;  // sorted; none means no reduction
  bool keepsAxes = true;

  // The kind that repeats a step such as Add.
  static Kind repeating(Binary::Kind step);
  // The result for no elements.
  double neutral() const;

  std::string_view label() const;  // "ReduceSum"
  void fields(Fields& field);
  Traits traits() const { return {.onlyCompares = kind == Min || kind == Max}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Shape> evaluateSizes(SizeTensors inputs) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment{axes, !keepsAxes}; }
  Value* decompose(Builder& b, const Values& inputs) const;
};

// The index of the first largest or smallest element. The result lacks the axis.
struct ArgReduce {
  enum Kind : uint8_t { Max, Min };
  static constexpr std::string_view name = "ArgReduce";
  Kind kind;
  int64_t axis = 0;
  Element index = DType::Int64;

  std::string_view label() const { return kind == Max ? "ArgMax" : "ArgMin"; }
  void fields(Fields& field);
  Traits traits() const { return {.onlyCompares = true}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment{{axis}, true}; }
};

// The `count` largest or smallest elements in order, and their int32 indices. Among equals the lower index is first.
struct TopK {
  static constexpr std::string_view name = "TopK";
  int64_t axis = 0;
  Dim count;
  bool largest = true;

  void fields(Fields& field);
  Traits traits() const { return {.onlyCompares = true}; }
  Types infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment{{axis}}; }
};

struct CumSum {
  static constexpr std::string_view name = "CumSum";
  int64_t axis = 0;
  bool exclusive = false;
  bool reverse = false;

  void fields(Fields& field);
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment{{axis}}; }
};

}  // namespace ferry
