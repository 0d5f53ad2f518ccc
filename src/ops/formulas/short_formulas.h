// Small formulas that several formats have as ops.
#pragma once

#include "ops/formulas/expr.h"
#include "ops/reduction.h"

namespace ferry {

Expr elu(const Expr& x, double alpha);
// x where that is positive, and otherwise alpha * (exp(x / alpha) - 1).
Expr celu(const Expr& x, double alpha);

Expr logSumExp(const Expr& x, const Ints& axes, bool keepsAxes);

// As `how` describes a cumulative sum.
Expr cumulativeProduct(const Expr& x, const CumSum& how);

// A negative size stands for the rest of its axis.
Expr sliceBySizes(const Expr& x, const Shape& begin, const Shape& sizes);

// Binary's shifts take amounts below the type's width. TensorFlow's and TFLite's clamp any other amount to those.
Expr clampedShift(Binary::Kind direction, const Expr& x, const Expr& amount);

// Caffe's Crop: the axes from `firstAxis` on get their sizes in `like`. There is one offset for each, one for all, or
// none.
Expr cropped(Expr x, const Shape& like, int64_t firstAxis, Ints offsets);

}  // namespace ferry
