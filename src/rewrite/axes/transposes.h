// Transposes over as few axes as their permutation needs.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

struct Transposition {
  Shape shape;  // of the operand
  Ints permutation;
};

// The same movement of elements, without axes of size 1, and with axes that stay together merged.
Transposition compacted(const Transposition& given);

// Transposing by `first`, reshaping, and transposing by `second`, as one; nothing if the reshape cuts across axes.
std::optional<Transposition> composed(const Transposition& first, const Transposition& second);

}  // namespace ferry
