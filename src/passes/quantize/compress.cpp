#include "passes/quantize/compress.h"

#include <algorithm>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ops/indexing.h"
#include "passes/quantize/blocks.h"
#include "passes/quantize/exact_forms.h"
#include "passes/quantize/weights.h"
#include "rewrite/analysis/layers.h"

namespace ferry {
namespace {

// One tensor, with its uses in every graph.
struct Weights {
  Constant stored;  // float32, or what is behind a Dequantize
  std::string name;
  std::vector<Use> uses;

  Constant floats() const { return stored.converted(DType::Float32); }
  bool hasLayer() const { return std::ranges::contains(uses, size_t{1}, &Use::slot); }
  bool hasLookup() const { return std::ranges::contains(uses, size_t{0}, &Use::slot); }
};

bool holdsWeights(const Use& use) {
  if (!use.node) return false;
  if (use.node->op().traits().isLayer) return use.slot == 1 && !use.node->input()->isQuantized();
  // A table of single numbers is no embedding. It holds keys or thresholds, which must stay exact.
  return use.node->is<Gather>() && use.slot == 0 && use.node->input()->rank() > 1;
}

std::vector<Weights> weightsIn(std::span<Graph* const> graphs, const NodeFilter& staysFloat) {
  constexpr int64_t fewest = 1024;  // below this, the scales and the extra node cost about as much as is saved
  const auto mayShrink = [&](const Use& use) { return holdsWeights(use) && !staysFloat(*use.node); };
  std::vector<Weights> all;
  std::map<std::pair<const Source*, Ints>, size_t> indices;
  const auto add = [&](Node* node, size_t slot) {
    const Value* value = node->input(slot);
    const Constant* stored = weightsOf(value);
    if (!stored || value->element() != DType::Float32 || stored->count() < fewest) return;
    if (!std::ranges::all_of(value->uses(), mayShrink)) return;
    size_t& index = indices.emplace(stored->identity(), all.size()).first->second;
    if (index < all.size() && all[index].stored.element() != stored->element()) index = all.size();
    if (index == all.size()) all.push_back({*stored, (value->constant() ? value : value->producer()->input())->name});
    all[index].uses.push_back({node, slot});
  };
  for (Graph* signature : graphs)
    for (Graph* graph : withSubgraphs(*signature))
      for (Node* node : graph->nodes())
        for (size_t slot = 0; slot < node->inputs().size(); ++slot) add(node, slot);
  return all;
}

// Puts one constant in the place of some weights, use by use.
class Replacement {
 public:
  Replacement(const Weights& weights, Constant constant) : name_(weights.name), constant_(std::move(constant)) {}

  // Says whether `accepts` took the node with it. Otherwise the node stays as it was.
  bool feed(const Use& use, const NodeFilter& accepts) {
    Graph& graph = use.node->graph();
    Value* old = use.node->input(use.slot);
    graph.setOperand(use, valueIn(graph));
    if (accepts(*use.node)) return true;
    graph.setOperand(use, old);
    return false;
  }

  Verdict feedDequantized(const Use& use, const Target& target) {
    Graph& graph = use.node->graph();
    Value* restored = Builder(*use.node).add(Dequantize(), {valueIn(graph)});
    Verdict refusal = target.verdictOn(*restored->producer());
    if (!refusal) graph.setOperand(use, restored);
    graph.eraseIfDead(restored->producer());
    return refusal;
  }

 private:
  Value* valueIn(Graph& graph) {
    Value*& value = values_[&graph];
    if (!value) value = graph.addConstant(constant_);
    value->name = name_;
    return value;
  }

  std::string name_;
  Constant constant_;
  std::map<const Graph*, Value*> values_;
};

void feedAll(const Weights& weights, Constant constant) {
  Replacement replacement(weights, std::move(constant));
  for (const Use& use : weights.uses) replacement.feed(use, [](const Node&) { return true; });
}

// A target that keeps these can be given the original ones too: see passes/block_weights.h.
BlockWeights plainest(BlockWeights blocks) {
  blocks.scales = blocks.scales.converted(DType::Float16);
  blocks.zeroPoints.reset();
  return blocks;
}

class Compressor {
 public:
  Compressor(const Target& target, const CompressionRequest& request) : target_(target), request_(request) {}

  int64_t compress(std::vector<Weights> all) {
    std::erase_if(all, [&](const Weights& weights) { return keepOwnBlocks(weights); });
    if (request_.form == CompressionRequest::Int4) storeInBlocks(all);
    for (const Weights& weights : all) storeWhole(weights);
    if (count_ == 0 && refusal_ && request_.form != CompressionRequest::Exact) unsupported(*refusal_);
    return count_;
  }

 private:
  bool roundsInputs() const { return request_.form >= CompressionRequest::Dynamic; }

  bool feedBlocks(const Weights& weights, BlockWeights blocks) {
    Replacement replacement(weights, Constant(std::move(blocks)));
    const auto keepsBlocks = [&](const Node& node) { return target_.keepsBlocks(node); };
    if (!std::ranges::all_of(weights.uses, [&](const Use& use) { return replacement.feed(use, keepsBlocks); })) {
      feedAll(weights, weights.floats());
      return false;
    }
    ++count_;
    return true;
  }

  // Rounding them a second time would only add to their error.
  bool keepOwnBlocks(const Weights& weights) {
    const auto own = weights.stored.blocks();
    if (!own) return false;
    if (request_.form == CompressionRequest::Exact) return true;
    BlockWeights blocks = *own;
    blocks.roundsInputs |= roundsInputs();
    if (!feedBlocks(weights, plainest(blocks))) return false;
    feedAll(weights, Constant(std::move(blocks)));
    return true;
  }

  // Leaves in `all` those that are to have 8 bits.
  void storeInBlocks(std::vector<Weights>& all) {
    std::vector<BlockCandidate> candidates;
    std::vector<const Weights*> owners;
    for (const Weights& weights : all) {
      if (weights.stored.element().isQuantized() || !fitsBlocks(weights.stored, request_.blockSize)) continue;
      candidates.push_back({weights.floats(), weights.hasLayer(), weights.hasLookup()});
      owners.push_back(&weights);
    }
    std::vector<const Weights*> stored;
    for (const size_t index : leastSensitive(candidates, request_.blockSize)) {
      if (feedBlocks(*owners[index], inBlocks(candidates[index].weights, request_.blockSize)))
        stored.push_back(owners[index]);
      else if (owners[index]->hasLayer())
        refusal_ = "this format or target has no int4 weights in blocks of this size";
    }
    if (stored.empty() && refusal_) unsupported(*refusal_, "; try ", option("quantize", "dynamic"));
    std::vector<Weights> rest;
    for (const Weights& weights : all)
      if (!std::ranges::contains(stored, &weights)) rest.push_back(weights);
    all = std::move(rest);
  }

  // Nothing for weights that are as small already, or that the type cannot hold.
  std::optional<Constant> smallFormOf(const Weights& weights) const {
    if (request_.form == CompressionRequest::Exact)
      return weights.stored.dtype() == DType::Float32 ? exactSmallForm(weights.stored) : std::nullopt;
    const bool isHalf = request_.form == CompressionRequest::Float16;
    if (weights.stored.element().isQuantized())
      return roundsInputs() && weights.stored.dtype() == DType::Int8 ? std::optional(weights.stored) : std::nullopt;
    if (isHalf && weights.stored.dtype() == DType::Float16) return std::nullopt;
    // A row's scale and zero point take as many bytes as four numbers save.
    constexpr int64_t shortestRow = 5;
    if (!isHalf && !weights.hasLayer() && weights.stored.count() < shortestRow * weights.stored.shape()[0])
      return std::nullopt;
    const Constant floats = weights.floats();
    const std::vector<double> magnitudes = rowMagnitudes(floats);
    if (std::ranges::max(magnitudes) > highestOf(isHalf ? DType::Float16 : DType::Float32)) return std::nullopt;
    return floats.converted(isHalf ? DType::Float16 : symmetricInt8(magnitudes, true));
  }

  void storeWhole(const Weights& weights) {
    if (roundsInputs() && weights.hasLayer() && !paysToRoundInputs(weights.stored)) return;
    const std::optional<Constant> small = smallFormOf(weights);
    if (!small) return;
    Replacement replacement(weights, *small);
    const auto runsWell = [&](const Node& node) { return !target_.verdictOn(node); };
    bool isSmall = false;
    for (const Use& use : weights.uses) {
      const bool isFed = roundsInputs() && use.node->op().traits().isLayer && replacement.feed(use, runsWell);
      const Verdict refusal = isFed ? std::nullopt : replacement.feedDequantized(use, target_);
      if (refusal) refusal_ = message("the weights cannot be stored as ", small->dtype(), ": ", refusal->reason);
      isSmall |= !refusal;
    }
    count_ += isSmall ? 1 : 0;
  }

  const Target& target_;
  const CompressionRequest& request_;
  int64_t count_ = 0;
  std::optional<Message> refusal_;
};

}  // namespace

int64_t compressWeights(std::span<Graph* const> graphs, const Target& target, const CompressionRequest& request) {
  return Compressor(target, request).compress(weightsIn(graphs, request.staysFloat));
}

}  // namespace ferry
