// Ops that change the element type. Dequantize is in ir/core_ops.h.
#pragma once

#include "ir/op.h"

namespace ferry {

// Between plain types, as Tensor::converted.
struct Cast {
  static constexpr std::string_view name = "Cast";
  Element to;

  void fields(Fields& field) { field("to", to); }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Shape> evaluateSizes(SizeTensors inputs) const;
  std::optional<Alignment> alignment(Operands /*operands*/) const { return Alignment(); }
};

// From float32, or from another quantization.
struct Quantize {
  static constexpr std::string_view name = "Quantize";
  static constexpr bool seesQuantization = true;
  Element to;

  void fields(Fields& field) { field("to", to); }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands operands) const;
};

// The same bits as another element of the same size: a bit cast, or integers that gain or lose their quantization.
struct Reinterpret {
  static constexpr std::string_view name = "Reinterpret";
  static constexpr bool seesQuantization = true;
  Element to;

  void fields(Fields& field) { field("to", to); }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
  std::optional<Alignment> alignment(Operands operands) const;
};

}  // namespace ferry
