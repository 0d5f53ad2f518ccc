// A decoder's tensors under Llama's names, in float32. Every signature gets the very same constants, so that a file
// holds each of them once.
#pragma once

#include "formats/huggingface/decoder.h"
#include "formats/huggingface/safetensors.h"

namespace ferry::huggingface {

struct Weights {
  std::map<std::string, Constant> byName;
  std::string embedding;  // the name of the table of tokens
  std::string head;       // and of the matrix that gives the logits, which may be the same
};

// Refuses a checkpoint that has other tensors than the decoder calls for.
Weights readWeights(Checkpoint& checkpoint, const Decoder& decoder);

}  // namespace ferry::huggingface
