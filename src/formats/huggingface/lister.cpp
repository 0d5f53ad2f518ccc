#include "formats/huggingface/lister.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "formats/chat/interface.h"
#include "formats/huggingface/caches.h"
#include "ops/formulas/attention.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/normalization.h"

namespace ferry::huggingface {
namespace {

constexpr int64_t usualContext = 4096;
constexpr int64_t shortestContext = 8;
constexpr int64_t longestPrefill = 128;

Constant vectorOf(const std::vector<double>& numbers) {
  return Tensor::ofReals(DType::Float32, {std::ssize(numbers)}, numbers);
}

class Lister {
 public:
  Lister(const Decoder& decoder, const Weights& weights, Modules& modules, Cache& cache)
      : decoder_(decoder), weights_(weights), modules_(modules), cache_(cache) {}

  // Without logits, the graph ends at the last layer's cache.
  void list(bool givesLogits) {
    TensorId x = embedding();
    for (size_t index = 0; index < decoder_.layers.size(); ++index) {
      const std::string layer = text("model.layers.", index, ".");
      const TensorId normed = norm(layer + "input_layernorm", x);
      const TensorId keys = cache_.update(index, Cached::Keys, rotatedHeads(index, layer + "self_attn.k", normed));
      const TensorId values = cache_.update(index, Cached::Values, heads(layer + "self_attn.v", normed));
      if (!givesLogits && index + 1 == decoder_.layers.size()) return;
      const TensorId queries = rotatedHeads(index, layer + "self_attn.q", normed);
      x = restOfLayer(layer, x, selfAttention(index, layer + "self_attn", queries, keys, values));
    }
    std::vector<ListedEnd>& outputs = modules_.listing->outputs;
    outputs.insert(outputs.begin(), {std::string(chat::logits), logits(norm("model.norm", x))});
  }

 private:
  TensorId weight(const std::string& name) { return modules_.constant(name, weights_.byName.at(name)); }

  TensorId embedding() {
    const double factor = decoder_.family.isGemma ? std::sqrt(decoder_.hiddenSize) : 1;
    const auto lookUp = [factor](const NodeContext& n) {
      const Expr rows = n[1].apply(Gather(), {n[0].reshape({elementCount(n[0]->shape())})});
      return rows.apply(Reshape{joined(n[0]->shape(), {n[1]->dim(1)})}) * factor;
    };
    return modules_.add("Embedding", "model.embed_tokens", {cache_.tokens, weight(weights_.embedding)}, lookUp);
  }

  TensorId norm(const std::string& module, TensorId x) {
    const auto normalize = [epsilon = decoder_.epsilon](const NodeContext& n) {
      return n[0].apply(Normalize{Normalize::Rms, {n[0]->rank() - 1}, epsilon}, {n[1]});
    };
    return modules_.add("RMSNorm", module, {x, weight(module + ".weight")}, normalize);
  }

  TensorId linear(const std::string& module, TensorId x, const std::string& matrix = "") {
    std::vector<TensorId> inputs{x, weight(matrix.empty() ? module + ".weight" : matrix)};
    if (weights_.byName.contains(module + ".bias")) inputs.push_back(weight(module + ".bias"));
    return modules_.add("Linear", module, inputs,
                        [](const NodeContext& n) { return Expr(n.b, n.b.add(Dense(), n.inputs())); });
  }

  TensorId add(const std::string& name, TensorId x, TensorId y) {
    return modules_.add("Add", name, {x, y}, [](const NodeContext& n) { return n[0] + n[1]; });
  }

  // `stem` is that of the projection and its norm: "model.layers.0.self_attn.k".
  TensorId heads(const std::string& stem, TensorId x) {
    const auto split = [size = decoder_.headSize](const NodeContext& n) {
      return splitHeads(n[0], n[0]->dim(2).value() / size);
    };
    const TensorId apart = modules_.add("SplitHeads", stem + "_heads", {linear(stem + "_proj", x)}, split);
    return weights_.byName.contains(stem + "_norm.weight") ? norm(stem + "_norm", apart) : apart;
  }

  TensorId rotatedHeads(size_t layer, const std::string& stem, TensorId x) {
    const TensorId plain = heads(stem, x);
    const std::optional<size_t> rope = decoder_.layers[layer].rope;
    if (!rope) return plain;
    if (!rotations_.contains(*rope)) rotations_[*rope] = rotation(*rope);
    return modules_.add("RotaryEmbedding", stem + "_rotary", joined<TensorId>({plain}, rotations_[*rope]),
                        [](const NodeContext& n) { return rotaryEmbedding(n[0], n[1], n[2], false); });
  }

  // The cosines and the sines, [batch, 1, length, pairs].
  std::vector<TensorId> rotation(size_t index) {
    const Rope& rope = decoder_.ropes[index];
    const std::string name = index == 0 ? "model.rotary_emb" : "model.rotary_emb_local";
    std::vector<TensorId> inputs{cache_.positions, modules_.constant(name + ".inv_freq", vectorOf(rope.frequencies))};
    if (!rope.farFrequencies.empty() && cache_.mayPassReach)
      inputs.push_back(modules_.constant(name + ".long_inv_freq", vectorOf(rope.farFrequencies)));
    const TensorId angles = modules_.add("Angles", name, inputs, [reach = rope.reach](const NodeContext& n) {
      const Shape rows = padded(n[0]->shape(), 2);
      const Expr positions = n[0].cast(DType::Float32).apply(Reshape{{rows[0], 1, rows[1], 1}});
      if (!n.has(2)) return positions * n[1];
      const Expr last = positions.reduce(Reduce::Max, {0, 1, 2, 3}, false);
      return positions * last.binary(Binary::Less, static_cast<double>(*reach)).select(n[1], n[2]);
    });
    const auto wave = [amplitude = rope.amplitude](Unary::Kind kind) {
      return [=](const NodeContext& n) { return n[0].unary(kind) * amplitude; };
    };
    return {modules_.add("Cos", name + ".cos", {angles}, wave(Unary::Cos)),
            modules_.add("Sin", name + ".sin", {angles}, wave(Unary::Sin))};
  }

  TensorId selfAttention(size_t layer, const std::string& module, TensorId queries, TensorId keys, TensorId values) {
    const int64_t window = decoder_.layers[layer].window;
    if (!masks_.contains(window)) masks_[window] = cache_.mask(window);
    const AttentionOptions shared{
        .scale = decoder_.scoreScale, .softcap = decoder_.scoreCap, .transposesValues = cache_.transposesValues};
    const auto mix = [shared](const NodeContext& n) {
      AttentionOptions options = shared;
      options.masks = {n[3]};
      return mergeHeads(attention(n[0], n[1], n[2], options));
    };
    const std::vector<TensorId> operands{queries, cache_.inReach(Cached::Keys, keys, window),
                                         cache_.inReach(Cached::Values, values, window), masks_[window]};
    return linear(module + ".o_proj", modules_.add("Attention", module, operands, mix));
  }

  TensorId mlp(const std::string& module, TensorId x) {
    const auto gate = [kind = decoder_.activation](const NodeContext& n) { return n[0].unary(kind) * n[1]; };
    const std::vector<TensorId> projected{linear(module + ".gate_proj", x), linear(module + ".up_proj", x)};
    return linear(module + ".down_proj", modules_.add("Gate", module + ".act_fn", projected, gate));
  }

  // Gemma's post_attention_layernorm is on attention's result. In the other families it is in front of the MLP.
  TensorId restOfLayer(const std::string& layer, TensorId x, TensorId attended) {
    const bool isGemma = decoder_.family.isGemma;
    const std::string afterAttention = layer + "post_attention_layernorm";
    x = add(layer + "attention_residual", x, isGemma ? norm(afterAttention, attended) : attended);
    const TensorId y = mlp(layer + "mlp", norm(isGemma ? layer + "pre_feedforward_layernorm" : afterAttention, x));
    return add(layer + "mlp_residual", x, isGemma ? norm(layer + "post_feedforward_layernorm", y) : y);
  }

  TensorId logits(TensorId x) {
    const TensorId plain = linear("lm_head", x, weights_.head);
    if (decoder_.logitCap == 0) return plain;
    return modules_.add("Softcap", "lm_head.softcap", {plain}, [cap = decoder_.logitCap](const NodeContext& n) {
      return (n[0] / cap).unary(Unary::Tanh) * cap;
    });
  }

  const Decoder& decoder_;
  const Weights& weights_;
  Modules& modules_;
  Cache& cache_;
  std::map<size_t, std::vector<TensorId>> rotations_;
  std::map<int64_t, TensorId> masks_;  // by window
};

// The keys in a cache have been rotated already, so the frequencies must hold for the whole context.
int64_t contextFor(const Decoder& decoder, const ImportOptions& options, std::vector<Message>& warnings) {
  int64_t reach = INT32_MAX;
  for (const Rope& rope : decoder.ropes) reach = std::min(reach, rope.reach.value_or(reach));
  const int64_t context = options.context.value_or(std::min({usualContext, decoder.positions, reach}));
  if (context < shortestContext) badUsage(option("context"), " must be at least ", shortestContext);
  if (context > reach)
    unsupported("its rotary frequencies change after ", reach, " tokens, which a fixed cache cannot follow; give ",
                option("context"), " no more than that");
  if (context > decoder.positions)
    warnings.push_back(
        message(option("context"), " is beyond the ", decoder.positions, " tokens that it was trained for"));
  return context;
}

// A prompt is padded to a multiple of this length, and the padding has to fit in the cache too.
int64_t prefillLengthFor(int64_t context) {
  return std::min(longestPrefill, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(context / 4))));
}

}  // namespace

ListedModel listDecoder(const Decoder& decoder, const Weights& weights, const ImportOptions& options) {
  ListedModel model;
  std::vector<Message>& warnings = model.annotations.warnings;
  if (!options.fixesCache) {
    for (const Rope& rope : decoder.ropes)
      if (rope.reach && rope.farFrequencies.empty())
        warnings.emplace_back(text("its dynamic rope_scaling is left out, so it holds for ", *rope.reach, " tokens"));
    Modules modules("");
    Lister(decoder, weights, modules, *growingCache(modules, decoder)).list(/*givesLogits=*/true);
    model.signatures = {modules.listing};
    return model;
  }
  const int64_t context = contextFor(decoder, options, warnings);
  for (const int64_t length : {int64_t{1}, prefillLengthFor(context)}) {
    Modules modules(length == 1 ? text(chat::fixed::decode) : text(chat::fixed::prefill, length));
    const FixedSizes sizes{.length = length, .context = context, .attendsToAll = options.fixesSizes};
    Lister(decoder, weights, modules, *fixedCache(modules, decoder, sizes)).list(/*givesLogits=*/length == 1);
    model.signatures.push_back(modules.listing);
  }
  return model;
}

}  // namespace ferry::huggingface
