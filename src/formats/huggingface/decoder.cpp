#include "formats/huggingface/decoder.h"

#include <cmath>

namespace ferry::huggingface {
namespace {

// Far beyond any model. They bound what is allocated before the weights have confirmed the sizes.
constexpr int64_t mostLayers = 1024;
constexpr int64_t largestHead = 65536;

constexpr std::string_view harmlessKeys =
    // Records of where it came from
    "model_type transformers_version torch_dtype dtype auto_map name_or_path tokenizer_class transformers.js_config "
    "unsloth_version unsloth_fixed model_name "
    // Training
    "initializer_range attention_dropout resid_pdrop embd_pdrop pretraining_tp gradient_checkpointing "
    "chunk_size_feed_forward id2label label2id finetuning_task "
    // How transformers runs it
    "use_cache cache_implementation attn_implementation return_dict output_attentions output_hidden_states "
    "torchscript use_bfloat16 tf_legacy_loss is_decoder "
    // Generation
    "bos_token_id eos_token_id pad_token_id unk_token_id sep_token_id max_length min_length do_sample early_stopping "
    "num_beams num_beam_groups diversity_penalty temperature top_k top_p typical_p repetition_penalty length_penalty "
    "no_repeat_ngram_size encoder_no_repeat_ngram_size num_return_sequences output_scores return_dict_in_generate "
    "remove_invalid_values";

constexpr std::string_view switchesThatMustBeOff =
    "attention_bias mlp_bias lm_head_bias rope_interleaved use_mrope use_sliding_window use_bidirectional_attention "
    "is_encoder_decoder add_cross_attention tie_encoder_decoder";

void checkKind(Settings& config, const Family& family) {
  if (const Json* architectures = config.find("architectures"))
    for (const Json& name : architectures->items)
      if (name.string() != family.architecture)
        unsupported("its architecture is ", name.string(), ", and of this type we read only ", family.architecture);
  if (config.find("quantization_config"))
    unsupported("its weights are quantized already (quantization_config); convert the original model, with ",
                option("quantize"));
}

Unary::Kind activationOf(Settings& config, const Family& family) {
  const Json* given = config.find(family.isGemma ? "hidden_activation" : "hidden_act");
  if (!given) return family.isGemma ? Unary::GeluTanh : Unary::Swish;
  const std::string name = given->string();
  if (name == "silu" || name == "swish") return Unary::Swish;
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return Unary::GeluTanh;
  if (name == "gelu") return Unary::Gelu;
  unsupported("we do not know the ", given->key, " ", name);
}

bool hasBias(Bias bias, Settings& config, std::string_view key) {
  return bias == Bias::AsConfigured ? config.flag(key) : bias == Bias::Always;
}

// That of full attention, then any for the layers with a window.
std::vector<Rope> readRopes(Settings& config, const Decoder& decoder) {
  const Family& family = decoder.family;
  RopeContext context{.headSize = decoder.headSize,
                      .positions = decoder.positions,
                      .theta = config.positive("rope_theta", 10000),
                      .share = config.positive("partial_rotary_factor", 1),
                      .allowsShare = family.isPhi,
                      .yarnIsLongRope = family.isPhi};
  if (config.find("original_max_position_embeddings"))
    context.originalPositions = config.size("original_max_position_embeddings");
  const Json* older = config.find("rope_scaling");
  const Json* newer = config.find("rope_parameters");
  if (older && newer && older->raw != newer->raw)
    unsupported("config.json has both rope_scaling and rope_parameters; keep one");
  if (!family.hasLocalRope) return {readRope(older ? older : newer, context)};

  Settings byLayerType(newer);
  const Rope full = readRope(older ? older : byLayerType.find("full_attention"), context);
  context.theta = config.positive("rope_local_base_freq");
  const Rope local = readRope(byLayerType.find("sliding_attention"), context);
  byLayerType.refuseUnread();
  return {full, local};
}

// Null if config.json has no such list.
const Json* entryFor(int64_t layer, Settings& config, std::string_view key) {
  const Json* list = config.find(key);
  if (list && layer >= std::ssize(list->items)) invalid("config.json has fewer ", key, " than layers");
  return list ? &list->items[layer] : nullptr;
}

bool rotates(int64_t layer, Settings& config, const Family& family) {
  if (!family.skipsRope) return true;
  const int64_t interval = config.size("no_rope_layer_interval");
  const Json* listed = entryFor(layer, config, "no_rope_layers");
  return listed ? listed->flag() || (listed->raw != "false" && listed->integer() != 0) : (layer + 1) % interval != 0;
}

int64_t windowOf(int64_t layer, Settings& config, const Family& family) {
  if (family.windows == Windows::None) return 0;
  int64_t window = config.size("sliding_window", 0);
  bool slides = true;
  switch (family.windows) {
    case Windows::None:
    case Windows::All: return window;
    case Windows::Upper:
      if (!config.flag("use_sliding_window")) window = 0;
      slides = layer >= config.require("max_window_layers").integer() && window > 0;
      break;
    case Windows::Periodic:
      slides = (layer + 1) % (family.hasLocalRope ? config.size("sliding_window_pattern") : 2) != 0;
      break;
    case Windows::Unrotated:
      slides = config.flag("use_sliding_window") && window > 0 && !rotates(layer, config, family);
      break;
  }
  if (const Json* type = entryFor(layer, config, "layer_types")) {
    slides = type->string() == "sliding_attention";
    if (!slides && type->string() != "full_attention") unsupported("we do not know the layer type ", type->string());
  }
  if (slides && window == 0) invalid("config.json has layers with sliding attention, and no sliding_window in use");
  return slides ? window : 0;
}

void readSizes(Settings& config, Decoder& decoder) {
  decoder.vocabulary = config.size("vocab_size");
  decoder.positions = config.size("max_position_embeddings");
  decoder.hiddenSize = config.size("hidden_size");
  decoder.mlpSize = config.size("intermediate_size");
  decoder.heads = config.size("num_attention_heads");
  decoder.sharedHeads = config.size("num_key_value_heads", decoder.heads);
  decoder.headSize = config.size("head_dim", decoder.hiddenSize / decoder.heads);
  if (decoder.heads % decoder.sharedHeads != 0)
    invalid("its ", decoder.heads, " heads cannot share ", decoder.sharedHeads, " heads of keys and values");
  if (decoder.headSize > largestHead) unsupported("its heads have more than ", largestHead, " features");
}

}  // namespace

Decoder readDecoder(const Json& json) {
  const Family& family = familyOf(json["model_type"].string());
  const Json defaults = Json::parse(family.defaults);
  Settings config(&json, &defaults);
  checkKind(config, family);

  Decoder decoder{.family = family};
  readSizes(config, decoder);
  decoder.epsilon = config.positive("rms_norm_eps", 1e-6);
  decoder.scoreScale =
      1 / std::sqrt(family.isGemma ? config.positive("query_pre_attn_scalar") : static_cast<double>(decoder.headSize));
  if (family.capsScores) decoder.scoreCap = config.positive("attn_logit_softcapping", 0);
  if (family.isGemma) decoder.logitCap = config.positive("final_logit_softcapping", 0);
  decoder.activation = activationOf(config, family);
  decoder.tiesEmbedding = config.flag("tie_word_embeddings");
  decoder.hasProjectionBias = hasBias(family.projectionBias, config, "attention_bias");
  decoder.hasOutputBias = decoder.hasProjectionBias && family.projectionBias == Bias::AsConfigured;
  decoder.hasMlpBias = hasBias(family.mlpBias, config, "mlp_bias");
  decoder.ropes = readRopes(config, decoder);

  const int64_t layerCount = config.size("num_hidden_layers");
  if (layerCount > mostLayers) unsupported("it has more than ", mostLayers, " layers");
  for (int64_t index = 0; index < layerCount; ++index) {
    Decoder::Layer& layer = decoder.layers.emplace_back();
    layer.window = windowOf(index, config, family);
    if (rotates(index, config, family)) layer.rope = family.hasLocalRope && layer.window > 0 ? 1 : 0;
  }

  config.excuse(harmlessKeys);
  config.excuse(family.ignored);
  config.excuseIfOff(switchesThatMustBeOff);
  config.refuseUnread();
  return decoder;
}

}  // namespace ferry::huggingface
