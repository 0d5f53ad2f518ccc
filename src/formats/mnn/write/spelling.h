// What the spellings of MNN share. Attributes have the names of the fields in mnn.fbs, and a UnaryOp or BinaryOp is
// called by its function. Weights that the file keeps inside an op are operands of its call, marked by `embedded`.
//
// Every tensor is plain NCHW here, whatever its axes mean; packing.h deals with NC4HW4.
#pragma once

#include "formats/kit/speller.h"
#include "formats/mnn/data_types.h"
#include "ops/attributes/clamp.h"

namespace ferry::mnn {

using namespace kit;

std::vector<Spelling> controlSpellings();
std::vector<Spelling> conversionSpellings();
std::vector<Spelling> elementwiseSpellings();
std::vector<Spelling> imageSpellings();
std::vector<Spelling> layerSpellings();
std::vector<Spelling> movementSpellings();
std::vector<Spelling> selectionSpellings();

// `what` completes "MNN cannot run it".
Refusal cannotRun(Limit limit, std::string_view what);
Refusal missingOp();

Attributes embeddedMark();
Term* embedded(Speller& out, Constant weights);
bool isEmbedded(const Term& term);

// Of a Conv, ConvTranspose or Dense, in float32. Zeros if it has none.
Constant biasOf(const Node& node);

// A Conv, ConvTranspose or Dense as a convolution of `x`. The weights are in the order of the file.
Spelled convolution(Speller& out, const Node& node, std::string_view op, Term* x, const Constant& weights,
                    const Type& result, Attributes attributes);

// `x op y`, with the type of x.
Term* binary(Speller& out, std::string_view op, Term* x, Term* y);
Term* comparison(Speller& out, std::string_view op, Term* x, Term* y);
Term* withNumber(Speller& out, std::string_view op, Term* x, double number);
Term* clipped(Speller& out, Term* x, const Clamp& range);
Term* cast(Speller& out, Term* x, DType to);
Term* reshape(Speller& out, Term* x, const Shape& shape);
// `size` indices from `begin` on, along one axis.
Term* narrow(Speller& out, Term* x, int64_t axis, const Dim& begin, const Dim& size);
Term* reduce(Speller& out, fb::ReductionMode mode, Term* x, const Ints& axes, bool keepsAxes);

}  // namespace ferry::mnn
