// Formulas that several formats spell alike, but for the names of their ops.
#pragma once

#include "formats/kit/speller.h"

namespace ferry::kit {

struct Arithmetic {
  Term* (*cast)(Speller& out, Term* x, DType to);
  std::string_view subtract;
  std::string_view multiply;
};

// Quantized weights as floats, (steps - zero point) * scale, for a runtime that works that out once as it loads.
Term* expandedWeights(Speller& out, const Constant& weights, const std::string& name, const Arithmetic& ops);

struct ScaledRows {
  Term* rows;
  Term* sizes;  // what a product of the rows must be multiplied by
};

// An op that quantizes at run time finds one scale, under which one large token would round the others to zero. So each
// row is first divided by its largest magnitude, which `largest` holds.
ScaledRows scaledRows(Speller& out, Term* x, Term* largest, std::string_view maximum, std::string_view divide);

}  // namespace ferry::kit
