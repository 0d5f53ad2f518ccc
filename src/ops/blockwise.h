// A dense layer whose weights have four bits each, and a scale for each block of a row.
#pragma once

#include "ir/op.h"

namespace ferry {

// BlockDense(x[..., in], steps[out, in], scales[out, in / block]), perhaps with bias[out], gives [..., out].
// The steps are int8 from -8 to 7, and the scales float16.
struct BlockDense {
  static constexpr std::string_view name = "BlockDense";

  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
