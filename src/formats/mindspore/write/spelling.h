// For each op, the forms that MindSpore Lite computes correctly and how they are written.
//
// The limits are those of the 2.0.0 runtime's CPU kernels, found by running them. Many forms that the schema can hold
// crash there or give wrong numbers, so a form belongs here only with a test in the real runtime.
#pragma once

#include "base/error.h"
#include "formats/mindspore/write/emitter.h"
#include "ops/attributes/clamp.h"

namespace ferry::mindspore {

// A set of element types.
using Elements = uint8_t;
constexpr Elements floats = 1;           // float32
constexpr Elements integers = 2;         // int32
constexpr Elements bools = 4;            //
constexpr Elements quantized = 8;        // int8, with one scale for each tensor but the weights
constexpr Elements quantizedAlike = 16;  // int8, with one scale for all operands and results
constexpr Elements unchecked = 32;       // the op's own `judge` sees to its types
constexpr Elements numbers = floats | integers;
constexpr Elements plain = floats | integers | bools;

constexpr int64_t highestRank = 8;

struct Spelling {
  const OpKind* op;
  Elements elements;
  int64_t maxRank;
  Verdict (*judge)(const Node& node);  // any further limits; may be null
  // Gives a tensor for each result. It may leave out weights, which are written where they are used.
  TensorIndices (*emit)(Emitter& e, const Node& node);
};

std::vector<Spelling> controlSpellings();
std::vector<Spelling> conversionSpellings();
std::vector<Spelling> elementwiseSpellings();
std::vector<Spelling> imageSpellings();
std::vector<Spelling> layerSpellings();
std::vector<Spelling> movementSpellings();
std::vector<Spelling> selectionSpellings();

// Null if the runtime has no such op.
const Spelling* spellingOf(const Op& op);
Verdict judgeNode(const Node& node);

// `what` completes "MindSpore Lite cannot run it".
Refusal refusal(Limit limit, std::string_view what);
Refusal missingOp();
Verdict checkElements(const Node& node, Elements elements);
// Of every operand and result.
Verdict checkRank(const Node& node, int64_t lowest, int64_t highest);
Verdict checkActivation(const Clamp& activation);
// For Conv, ConvTranspose and Dense.
Verdict checkWeightsAndBias(const Node& node);

fb::Function functionOf(const Clamp& activation);
// The input, weights and any bias of such a node.
TensorIndices weightedInputs(Emitter& e, const Node& node, const Ints& weightOrder = {});

// A mean over the pixels of channels-last images.
bool isGlobalPool(const Node& node);

}  // namespace ferry::mindspore
