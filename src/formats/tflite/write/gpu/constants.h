// The GPU gives a computed tensor of under four axes its first axis as the batch, but aligns a constant from the last
// axis, and some of its ops take no constant at all. Only CONCATENATION reads every constant as it reads a computed
// tensor, so one with a single input turns the first into the second.
#pragma once

#include "formats/tflite/write/spelling.h"

namespace ferry::tflite {

constexpr std::string_view binaryOps =
    "ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD POW ATAN2 MINIMUM MAXIMUM SQUARED_DIFFERENCE RIGHT_SHIFT "
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR";

// Null for what the GPU counts as computed. It looks through the DEQUANTIZE of float16, but not through that of int8.
const Constant* gpuConstantOf(const Term& term);

bool isMisreadConstant(const Call& call, size_t slot);
Term* asComputed(Speller& out, Term* constant);

// For a DEQUANTIZE of integer weights.
bool hasWeightsOfFewAxes(const Call& call);
Terms dequantizedInFourAxes(Speller& out, const Call& call);

}  // namespace ferry::tflite
