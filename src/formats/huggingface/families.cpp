#include "formats/huggingface/families.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace ferry::huggingface {
namespace {

constexpr auto families = std::to_array<Family>({
    {.modelType = "llama",
     .architecture = "LlamaForCausalLM",
     .defaults = R"({"max_position_embeddings": 2048})",
     .ignored = "is_llama_config",
     .projectionBias = Bias::AsConfigured,
     .mlpBias = Bias::AsConfigured},
    {.modelType = "mistral",
     .architecture = "MistralForCausalLM",
     .defaults = R"({"max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096})",
     .windows = Windows::All},
    {.modelType = "qwen2",
     .architecture = "Qwen2ForCausalLM",
     .defaults = R"({"max_position_embeddings": 32768, "num_key_value_heads": 32, "sliding_window": 4096,
                     "max_window_layers": 28})",
     .windows = Windows::Upper,
     .projectionBias = Bias::Always},
    {.modelType = "qwen3",
     .architecture = "Qwen3ForCausalLM",
     .defaults = R"({"max_position_embeddings": 32768, "num_key_value_heads": 32, "sliding_window": 4096,
                     "max_window_layers": 28, "head_dim": 128})",
     .windows = Windows::Upper,
     .projectionBias = Bias::AsConfigured,
     .normsHeads = true},
    {.modelType = "gemma2",
     .architecture = "Gemma2ForCausalLM",
     .defaults = R"({"max_position_embeddings": 8192, "num_key_value_heads": 4, "sliding_window": 4096,
                     "head_dim": 256, "query_pre_attn_scalar": 256, "tie_word_embeddings": true,
                     "attn_logit_softcapping": 50, "final_logit_softcapping": 30})",
     .ignored = "hidden_act sliding_window_size",
     .windows = Windows::Periodic,
     .projectionBias = Bias::AsConfigured,
     .isGemma = true,
     .capsScores = true},
    {.modelType = "gemma3_text",
     .architecture = "Gemma3ForCausalLM",
     .defaults = R"({"max_position_embeddings": 131072, "num_key_value_heads": 4, "sliding_window": 4096,
                     "head_dim": 256, "query_pre_attn_scalar": 256, "tie_word_embeddings": true,
                     "rope_theta": 1000000, "rope_local_base_freq": 10000, "sliding_window_pattern": 6})",
     .ignored = "hidden_act attn_logit_softcapping",
     .windows = Windows::Periodic,
     .projectionBias = Bias::AsConfigured,
     .normsHeads = true,
     .isGemma = true,
     .hasLocalRope = true},
    {.modelType = "phi3",
     .architecture = "Phi3ForCausalLM",
     .defaults = R"({"max_position_embeddings": 4096, "original_max_position_embeddings": 4096, "rms_norm_eps": 1e-5})",
     .ignored = "full_attn_mod interpolate_factor",
     .windows = Windows::All,
     .isPhi = true},
    {.modelType = "smollm3",
     .architecture = "SmolLM3ForCausalLM",
     .defaults = R"({"max_position_embeddings": 32768, "num_key_value_heads": 4, "tie_word_embeddings": true,
                     "rope_theta": 2000000, "no_rope_layer_interval": 4})",
     .ignored = "max_window_layers",
     .windows = Windows::Unrotated,
     .projectionBias = Bias::AsConfigured,
     .mlpBias = Bias::AsConfigured,
     .skipsRope = true},
});

}  // namespace

const Family* findFamily(std::string_view modelType) {
  const auto found = std::ranges::find(families, modelType, &Family::modelType);
  return found == families.end() ? nullptr : &*found;
}

const Family& familyOf(std::string_view modelType) {
  if (const Family* family = findFamily(modelType)) return *family;
  std::vector<std::string> known;
  for (const Family& family : families) known.emplace_back(family.modelType);
  unsupported("we do not read Hugging Face models of the type ", modelType, ", only ", enumerate(known, known.size()),
              ". Export it with: optimum-cli export onnx --model FOLDER onnx");
}

}  // namespace ferry::huggingface
