// Writes the tensors and operators of a block.
#pragma once

#include "formats/tflite/write/file_writer.h"

namespace ferry::tflite {

// As a subgraph, with those within it, and as a signature.
void writeSignature(FileWriter& file, const Signature& signature, const Block& block);

constexpr const char* defaultKey = "serving_default";

}  // namespace ferry::tflite
