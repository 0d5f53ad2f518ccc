#include "formats/huggingface/weights.h"

#include <algorithm>

namespace ferry::huggingface {
namespace {

bool holdSameBytes(const Constant& a, const Constant& b) {
  constexpr uint64_t step = 1 << 20;
  if (a.type() != b.type()) return false;
  const SourcePtr first = a.bytes();
  const SourcePtr second = b.bytes();
  for (uint64_t offset = 0; offset < first->size(); offset += step) {
    const uint64_t count = std::min(step, first->size() - offset);
    if (readString(*first, offset, count) != readString(*second, offset, count)) return false;
  }
  return true;
}

class WeightReader {
 public:
  WeightReader(Checkpoint& checkpoint, const Decoder& decoder) : checkpoint_(checkpoint), decoder_(decoder) {}

  Weights read() {
    addTables();
    for (size_t layer = 0; layer < decoder_.layers.size(); ++layer) addLayer(text("model.layers.", layer, "."));
    addNorm("model.norm", decoder_.hiddenSize);
    checkpoint_.refuseLeftovers();
    return std::move(weights_);
  }

 private:
  struct Projection {
    const char* name;
    int64_t size;
  };

  void add(const std::string& name, const Constant& stored) {
    weights_.byName.emplace(name, stored.converted(DType::Float32));
  }

  // A tied model may store either table or both. If both are there and differ, transformers unties them.
  void addTables() {
    std::string embedding = "model.embed_tokens.weight";
    std::string head = "lm_head.weight";
    if (decoder_.tiesEmbedding && !checkpoint_.has(head)) head = embedding;
    if (decoder_.tiesEmbedding && !checkpoint_.has(embedding)) embedding = head;
    const Constant tokens = checkpoint_.take(embedding, {decoder_.vocabulary, decoder_.hiddenSize});
    const Constant logits = checkpoint_.take(head, tokens.shape());
    if (decoder_.tiesEmbedding && head != embedding && holdSameBytes(tokens, logits)) head = embedding;
    add(embedding, tokens);
    if (head != embedding) add(head, logits);
    weights_.embedding = embedding;
    weights_.head = head;
  }

  void addNorm(const std::string& module, int64_t size) {
    const std::string name = module + ".weight";
    const Constant stored = checkpoint_.take(name, {size});
    if (!decoder_.family.isGemma) return add(name, stored);
    std::vector<double> factors = stored.reals();
    for (double& factor : factors) factor += 1;
    add(name, Tensor::ofReals(DType::Float32, {size}, factors));
  }

  void addLinear(const std::string& module, int64_t outputs, int64_t inputs, bool hasBias) {
    add(module + ".weight", checkpoint_.take(module + ".weight", {outputs, inputs}));
    if (hasBias) add(module + ".bias", checkpoint_.take(module + ".bias", {outputs}));
  }

  // Projections of the hidden state, which Phi stores as the rows of one matrix.
  void addProjections(const std::string& block, const char* fusedName, const std::vector<Projection>& parts,
                      bool hasBias) {
    if (!decoder_.family.isPhi) {
      for (const Projection& part : parts) addLinear(block + part.name, part.size, decoder_.hiddenSize, hasBias);
      return;
    }
    int64_t rows = 0;
    for (const Projection& part : parts) rows += part.size;
    const Constant fused = checkpoint_.take(text(block, fusedName, ".weight"), {rows, decoder_.hiddenSize});
    int64_t begin = 0;
    for (const Projection& part : parts) {
      add(text(block, part.name, ".weight"), fused.rows(begin, begin + part.size));
      begin += part.size;
    }
  }

  void addLayer(const std::string& layer) {
    const Decoder& d = decoder_;
    const int64_t queries = d.heads * d.headSize;
    const int64_t shared = d.sharedHeads * d.headSize;
    addProjections(layer + "self_attn.", "qkv_proj", {{"q_proj", queries}, {"k_proj", shared}, {"v_proj", shared}},
                   d.hasProjectionBias);
    addLinear(layer + "self_attn.o_proj", d.hiddenSize, queries, d.hasOutputBias);
    addProjections(layer + "mlp.", "gate_up_proj", {{"gate_proj", d.mlpSize}, {"up_proj", d.mlpSize}}, d.hasMlpBias);
    addLinear(layer + "mlp.down_proj", d.hiddenSize, d.mlpSize, d.hasMlpBias);
    for (const char* norm : {"input_layernorm", "post_attention_layernorm"}) addNorm(layer + norm, d.hiddenSize);
    if (d.family.isGemma)
      for (const char* norm : {"pre_feedforward_layernorm", "post_feedforward_layernorm"})
        addNorm(layer + norm, d.hiddenSize);
    if (d.family.normsHeads)
      for (const char* norm : {"self_attn.q_norm", "self_attn.k_norm"}) addNorm(layer + norm, d.headSize);
  }

  Checkpoint& checkpoint_;
  const Decoder& decoder_;
  Weights weights_;
};

}  // namespace

Weights readWeights(Checkpoint& checkpoint, const Decoder& decoder) { return WeightReader(checkpoint, decoder).read(); }

}  // namespace ferry::huggingface
