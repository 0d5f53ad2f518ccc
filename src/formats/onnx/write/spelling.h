// What the spellings of ONNX share. The version is the opset, and an op of another domain has that before its name.
#pragma once

#include "formats/kit/speller.h"

namespace ferry::onnx {

using namespace kit;

struct SourceOp;

std::vector<Spelling> controlSpellings();
std::vector<Spelling> elementwiseSpellings();
std::vector<Spelling> indexingSpellings();
std::vector<Spelling> layerSpellings();
std::vector<Spelling> movementSpellings();
std::vector<Spelling> spatialSpellings();

// The refusal of an op that ONNX lacks.
Refusal noSuchOp(const Node& node);
// The refusal of an attribute that needs a newer opset.
Refusal needsOpset(int64_t opset, Limit limit = Limit::Attribute);

// For an op that does not give the type of its first input.
Term* callFor(Speller& out, DType result, std::string_view op, Terms inputs, Attributes attributes = {});
Term* cast(Speller& out, Term* x, DType to);
Term* reduced(Speller& out, std::string_view op, Term* x, const Ints& axes, bool keepsAxes);
// Constants and dequantized constants are rearranged as they are written, and a Transpose before this one cancels.
Term* transposed(Speller& out, const Value* x, const Ints& permutation);
// A Dequantize of a constant, with that in any arrangement. ONNX Runtime runs DequantizeLinear each time, so the
// weights of float layers get arithmetic, which it folds as it loads.
Term* restored(Speller& out, const Value* weights, const Constant& stored);
Term* dequantized(Speller& out, Term* x, const Element& element);
Term* quantized(Speller& out, Term* x, const Element& element);

// Also behind ops that only move it, past which ONNX Runtime carries the quantization.
bool isDequantizedAtRunTime(const Value* value);
// The source node behind a Verbatim or an ONNX Opaque; otherwise null.
const SourceOp* keptSourceOf(const Node& node);

}  // namespace ferry::onnx
