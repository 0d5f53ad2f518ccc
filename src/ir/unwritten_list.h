// Stands for a tensor list whose elements have no shape yet: see ops/formulas/lists.h.
#pragma once

#include "ir/op.h"

namespace ferry {

// When a loop or a branch turns out to write to it, Builder starts again with zeros of the shape that was written.
struct UnwrittenList {
  static constexpr std::string_view name = "UnwrittenList";
  Dim length;
  Element element;
  Value* (*zeros)(Builder&, const Shape&, const Element&) = nullptr;  // made of ops that ir/ cannot see

  void fields(Fields& field);
  Type infer(Operands /*operands*/) const { return Type::unranked(element); }
  // The refusal of a list that is still unwritten where a tensor is needed.
  [[noreturn]] static void refuse();
  Value* decompose(Builder& /*b*/, const Values& /*inputs*/) const { refuse(); }
};

bool isUnwritten(const Value* list);

}  // namespace ferry
