#pragma once

#include "ir/op.h"

namespace ferry {

// The Fourier transform of a real signal along its last axis, cut or padded with zeros to `length`.
// Gives [..., length / 2 + 1, 2], with the real and imaginary parts last.
struct Spectrum {
  static constexpr std::string_view name = "Spectrum";
  int64_t length = 1;

  void fields(Fields& field) { field("length", length); }
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
