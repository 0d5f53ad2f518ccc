// NumPy's basic indexing, in the encoding that TensorFlow gave it and other formats took over.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// One entry for each item between the brackets; bit i of a mask is about item i.
struct StridedSlice {
  Shape begin;
  Shape end;
  Ints strides;
  int64_t beginMask = 0;  // the bound is left out
  int64_t endMask = 0;
  int64_t ellipsisMask = 0;
  int64_t newAxisMask = 0;
  int64_t shrinkMask = 0;  // a single index, which drops the axis
};

Expr stridedSlice(const Expr& x, const StridedSlice& items);

}  // namespace ferry
