// The architectures that we read, as their differences from Llama. Each follows its module in transformers.
#pragma once

#include <cstdint>
#include <string_view>

namespace ferry::huggingface {

// Which layers attend within a sliding window, where config.json has no layer_types.
enum class Windows : uint8_t {
  None,
  All,
  Upper,     // from max_window_layers on, with use_sliding_window
  Periodic,  // all but the last of every sliding_window_pattern
  Unrotated  // those without rotary embedding, with use_sliding_window
};

enum class Bias : uint8_t { Never, Always, AsConfigured };

struct Family {
  std::string_view modelType;
  std::string_view architecture;
  std::string_view defaults;  // JSON, for the keys that config.json may leave out
  std::string_view ignored;   // keys that publishers write and the module never reads
  Windows windows = Windows::None;
  Bias projectionBias = Bias::Never;  // of queries, keys and values. If it is configured, of the output too.
  Bias mlpBias = Bias::Never;
  bool normsHeads = false;  // queries and keys have an RMS norm before they rotate
  // Norms add one to their weights and also follow each block, and the embedding, scores and logits are scaled.
  bool isGemma = false;
  bool capsScores = false;
  bool hasLocalRope = false;  // layers with a window have their own frequencies
  bool skipsRope = false;     // in some layers
  // Projections are stored fused, a part of each head may rotate, and the scaling is LongRoPE.
  bool isPhi = false;
};

// Null for a type that we do not read.
const Family* findFamily(std::string_view modelType);
// The same, with a refusal that names the types.
const Family& familyOf(std::string_view modelType);

}  // namespace ferry::huggingface
