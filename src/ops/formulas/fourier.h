// Discrete Fourier transforms, as matrix products.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

struct Complex {
  Value* real;
  Value* imaginary = nullptr;  // null is zero; results always have one
};

// From and to a tensor whose last axis holds the parts: one for a real signal, or two.
Complex partsOf(const Expr& x);
Expr joinParts(Builder& b, const Complex& x);

// The first `bins` frequencies of the signal along `axis`, cut or padded with zeros to `length`.
// The inverse divides by the length.
Complex dft(Builder& b, const Complex& x, int64_t axis, const Dim& length, const Dim& bins, bool inverse = false);

// The real signal of `length` whose first length / 2 + 1 frequencies lie along `axis`.
Expr inverseRealDft(Builder& b, const Complex& x, int64_t axis, const Dim& length);

// From [batch, samples] to [batch, frames, bins]. The window is [length], or null.
Complex stft(Builder& b, const Complex& x, Value* window, const Dim& length, const Dim& step, const Dim& bins);

}  // namespace ferry
