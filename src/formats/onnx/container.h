// ONNX's sequences and optionals, while their content is known. The ops that use one look through it to its operands,
// so it only stays in a graph as an output, or as an input of a node that is kept as it is.
#pragma once

#include <array>

#include "ir/op.h"

namespace ferry::onnx {

struct Container {
  enum Kind : uint8_t {
    Items,     // a sequence of its operands
    Rows,      // a sequence held as one tensor list, whose length need not be known
    Optional,  // of its one operand, or of nothing
  };
  static constexpr std::string_view name = "Container";
  static constexpr bool seesQuantization = true;
  Kind kind;
  Element element;  // of the items

  std::string_view label() const { return kind == Optional ? "Optional" : "Sequence"; }
  void fields(Fields& field) {
    static constexpr std::array<std::string_view, 3> kinds{"items", "rows", "optional"};
    field("kind", kind, kinds);
    field("element", element);
  }
  Type infer(Operands /*operands*/) const { return Type::unranked(DType::Other); }
};

}  // namespace ferry::onnx
