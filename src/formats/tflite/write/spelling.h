// What the spellings of TFLite and Circle share. Attributes have the names of the fields in tflite.fbs.
#pragma once

#include "formats/kit/speller.h"
#include "formats/tflite/dialect.h"
#include "formats/tflite/originals.h"
#include "ops/attributes/window.h"

namespace ferry::tflite {

using namespace kit;

std::vector<Spelling> controlSpellings();
std::vector<Spelling> elementwiseSpellings();
std::vector<Spelling> imageSpellings();
std::vector<Spelling> movementSpellings();
std::vector<Spelling> reductionSpellings();
std::vector<Spelling> sliceSpellings();
std::vector<Spelling> streamingSpellings();
std::vector<Spelling> weightedSpellings();

// `lack` follows "LiteRT has no ".
Refusal lacks(Limit limit, std::string_view lack);
Refusal lacksRank(int64_t least, int64_t most, std::string_view lack);

// The operator that one of the tables in op_codes.h has for a member of an op family; otherwise null.
template <class Table, class Meaning>
const char* operatorAmong(const Table& table, const Meaning& wanted) {
  for (const auto& [code, meaning] : table)
    if (meaning == wanted) return schema::EnumNameBuiltinOperator(code);
  return nullptr;
}

// The call with the node's activation fused into it, unless that cannot be.
Spelled withFusedActivation(Speller& out, const Node& node, std::string_view op, Terms inputs, Attributes attributes);

// For kernels that also take 4-bit weights: these are packed, and all are rearranged to the kernel's order.
Term* weights(Speller& out, const Value* value, const Ints& permutation = {});
// The int4 steps of weights in blocks, to which the serialiser attaches the scales. Null if LiteRT has no such blocks.
Term* stepsOfBlocks(Speller& out, const Value* matrix);

// Whether a dynamic-range kernel is to give its float input a zero point, which is more precise.
Attribute inputQuantization(const Speller& out, const Value* x, const Value* weights);

// Nothing unless the op runs on an image with its channels last and from 2 to `mostSpatialAxes` other axes.
Verdict checkImage(Layout layout, const Node& node, int64_t mostSpatialAxes = 2);
// The mode that gives the node's windows, if one does.
std::optional<schema::Padding> paddingOf(const Window& window, const Ints& kernel, const Node& node);
// For a slice with steps of 1.
Term* plainSlice(Speller& out, const Node& slice);

// The size if every symbol in it is `axis`. Where the model cannot have such axes, it is `axis` too.
int64_t sizeWhenAxesAre(int64_t axis, const Dim& size);
// Null unless the model came from this family.
const OriginalModel* originalOf(const Annotations& source);
const OriginalOp* originalOf(const Node* node);

}  // namespace ferry::tflite
