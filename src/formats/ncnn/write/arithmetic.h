// Formulas in ncnn's elementwise layers. Operands have Mats of one rank, since others are aligned at the outer axis.
#pragma once

#include "formats/ncnn/write/mats.h"
#include "ops/attributes/clamp.h"

namespace ferry::ncnn {

Term* apply(Speller& out, UnaryOp op, Term* x);
Term* apply(Speller& out, BinaryOp op, Term* x, Term* y);
Term* apply(Speller& out, BinaryOp op, Term* x, double number);

// The C library's function, which unlike the vector code is right for zeros, negative numbers and infinities.
Term* power(Speller& out, Term* x, double exponent);
// Correctly rounded. The runtime's own quotient may be off in the last two bits.
Term* exactQuotient(Speller& out, Term* x, Term* y);
Term* clipped(Speller& out, Term* x, Clamp range);

// Conditions are 0 or 1. NaN is above nothing.
Term* isAbove(Speller& out, Term* x, double bound);
Term* isNumber(Speller& out, Term* x);
Term* negated(Speller& out, Term* condition);

// A row of ones, [1, count], and the count itself, [1].
Term* ones(Speller& out, const Dim& count);
Term* sizeAsNumber(Speller& out, const Dim& size);

}  // namespace ferry::ncnn
