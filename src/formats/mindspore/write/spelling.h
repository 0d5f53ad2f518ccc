// What the spellings of MindSpore Lite share. Attributes have the names of the fields in mindspore.fbs.
#pragma once

#include "formats/kit/speller.h"
#include "ops/attributes/clamp.h"
#include "schema/mindspore_generated.h"

namespace ferry::mindspore {

using namespace kit;

std::vector<Spelling> controlSpellings();
std::vector<Spelling> conversionSpellings();
std::vector<Spelling> elementwiseSpellings();
std::vector<Spelling> imageSpellings();
std::vector<Spelling> layerSpellings();
std::vector<Spelling> movementSpellings();
std::vector<Spelling> selectionSpellings();

// `what` completes "MindSpore Lite cannot run it".
Refusal cannotRun(Limit limit, std::string_view what);
Refusal missingOp();

// The runtime has one floating-point type. Values of the others are held in it.
Element storedAs(const Element& element);
// None for a range that has no function of its own.
fb::Function functionOf(const Clamp& range);
// The call with the node's activation fused into it, unless that cannot be.
Spelled withFusedActivation(Speller& out, const Node& node, std::string_view op, Terms inputs, Attributes attributes);

// An operand that the kernel repacks, in the order of axes given. Half-precision weights stay as they are.
Term* weights(Speller& out, const Value* value, const Ints& order = {});
// The call of a Conv, a ConvTranspose or a Dense.
Spelled layer(Speller& out, const Node& node, std::string_view op, Attributes attributes, const Ints& weightOrder = {});

bool usesFunction(const Call& call, fb::Function function);
bool reducesBy(const Call& call, fb::Reduction mode);
// Whether its memory is the caller's or the file's: it is an input of the model, or a constant.
bool isBorrowed(const Term& term);

// In memory of its own.
Term* copyOf(Speller& out, Term* x);
// A copy of int32 sizes that makes the ops which read it infer their shapes again whenever it changes.
Term* watched(Speller& out, Term* sizes);
// `x op number` and `number / x`, in floats.
Term* withNumber(Speller& out, std::string_view op, Term* x, double number);
Term* over(Speller& out, double number, Term* x);
Term* clipped(Speller& out, Term* x, const Clamp& range);
Term* cast(Speller& out, Term* x, DType to);
Term* reshape(Speller& out, Term* x, const Shape& shape);
Term* transpose(Speller& out, Term* x, const Ints& permutation);
Term* unsqueezeFirst(Speller& out, Term* x);
Term* reduce(Speller& out, fb::Reduction mode, Term* x, const Ints& axes, bool keepsAxes);

}  // namespace ferry::mindspore
