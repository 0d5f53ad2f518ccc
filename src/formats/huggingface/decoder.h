// A decoder-only transformer as its config.json describes it, in the style of transformers 4 or 5.
#pragma once

#include "formats/huggingface/families.h"
#include "formats/huggingface/rope.h"
#include "ops/unary.h"

namespace ferry::huggingface {

struct Decoder {
  struct Layer {
    int64_t window = 0;          // how many keys a query sees, its own included; 0 for all
    std::optional<size_t> rope;  // an index into `ropes`
  };

  const Family& family;
  int64_t vocabulary = 0;
  int64_t positions = 0;  // the length that it was trained for
  int64_t hiddenSize = 0;
  int64_t mlpSize = 0;
  int64_t heads = 0;
  int64_t sharedHeads = 0;  // of keys and values
  int64_t headSize = 0;
  double epsilon = 0;
  double scoreScale = 0;
  double scoreCap = 0;  // 0 for none
  double logitCap = 0;
  Unary::Kind activation = Unary::Swish;
  bool tiesEmbedding = false;
  bool hasProjectionBias = false;
  bool hasOutputBias = false;
  bool hasMlpBias = false;
  std::vector<Rope> ropes;
  std::vector<Layer> layers;
};

// Refuses an architecture or a key that we do not know.
Decoder readDecoder(const Json& config);

}  // namespace ferry::huggingface
