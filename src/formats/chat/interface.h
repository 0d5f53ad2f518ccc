// The two ways in which a language model's graphs take their cache of keys and values.
#pragma once

#include <string_view>

namespace ferry::chat {

// LiteRT-LM's. The signatures `decode` and `prefill_N` take 1 and N tokens, and write their keys and values into caches
// of one size. Each gives the caches back under the same names, and `decode` gives logits too.
namespace fixed {
constexpr std::string_view decode = "decode";
constexpr std::string_view prefill = "prefill_";
constexpr std::string_view tokens = "tokens";        // int32 [1, N]
constexpr std::string_view positions = "input_pos";  // int32 [N]
constexpr std::string_view mask = "mask";            // float32 [1, 1, N, context], added to the scores
constexpr std::string_view cache = "kv_cache_";  // k_LAYER [1, heads, context, size], v_LAYER [1, heads, size, context]
// What the runtime puts in the mask for a key that takes no part, when it computes in float16.
constexpr double masked = -45824;
}  // namespace fixed

// That of Optimum and transformers.js. One graph takes any number of tokens, and gives longer caches than it takes.
namespace growing {
constexpr std::string_view tokens = "input_ids";        // int64 [batch, length]
constexpr std::string_view mask = "attention_mask";     // int64 [batch, past + length], 0 for padding
constexpr std::string_view positions = "position_ids";  // int64 [batch, length]
constexpr std::string_view past = "past_key_values.";   // LAYER.key and LAYER.value [batch, heads, past, size]
constexpr std::string_view present = "present.";
}  // namespace growing

constexpr std::string_view logits = "logits";  // float32 [batch, length, vocabulary]

}  // namespace ferry::chat
