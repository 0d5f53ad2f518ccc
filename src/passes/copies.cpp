#include "passes/copies.h"

#include <algorithm>
#include <map>

#include "ir/block_weights.h"
#include "ir/slabs.h"

namespace ferry {
namespace {

// Of weights in blocks only the steps are merged, since a table and a layer may read their scales differently.
Constant bulkOf(const Constant& constant) { return constant.blocks() ? constant.blocks()->steps : constant; }

Constant withBulk(const Constant& constant, const Constant& bulk) {
  if (!constant.blocks()) return bulk;
  BlockWeights blocks = *constant.blocks();
  blocks.steps = bulk;
  return Constant(std::move(blocks));
}

bool isLarge(const Constant& constant) {
  constexpr int64_t fewestBytes = 4096;
  return constant.dtype() != DType::Other && constant.byteCount() >= fewestBytes && !constant.isSplat();
}

// Elements along the diagonal, which a transposed copy has too.
Bytes fingerprintOf(const Constant& constant) {
  constexpr int64_t most = 3;
  Ints sizes = constant.shape();
  std::erase(sizes, 1);
  const Constant plain = constant.relabelled(constant.dtype()).reshaped(sizes);
  const int64_t length = std::ranges::min(sizes);
  int64_t stride = 0;
  for (const int64_t each : denseStrides(sizes)) stride += each;
  Bytes bytes;
  for (int64_t i = 0; i < most; ++i)
    bytes.append_range(plain.viewed({}, {{}, (length - 1) * i / (most - 1) * stride}).load().bytes());
  return bytes;
}

bool areEqual(const Constant& first, const Constant& second) {
  if (first.dtype() != second.dtype() || first.shape() != second.shape()) return false;
  if (first.identity() == second.identity()) return true;
  const SourcePtr these = first.bytes();
  const SourcePtr those = second.bytes();
  for (uint64_t offset = 0; offset < these->size(); offset += cacheFriendlyBytes) {
    const uint64_t size = std::min<uint64_t>(cacheFriendlyBytes, these->size() - offset);
    if (readBytes(*these, offset, size) != readBytes(*those, offset, size)) return false;
  }
  return true;
}

// The original's bytes as the copy shows them, if they are the same.
std::optional<Constant> viewOf(const Constant& original, const Constant& copy) {
  const Constant plain = original.relabelled(original.dtype());
  if (areEqual(plain, copy)) return plain.relabelled(copy.element());
  if (plain.shape().size() != 2 || !areEqual(plain.transposed({1, 0}), copy)) return std::nullopt;
  return plain.transposed({1, 0}).relabelled(copy.element());
}

std::vector<std::pair<Graph*, Value*>> weightsIn(std::span<Graph* const> graphs) {
  std::vector<std::pair<Graph*, Value*>> all;
  for (Graph* signature : graphs)
    for (Graph* graph : withSubgraphs(*signature)) {
      std::vector<bool> isListed(graph->valueCount());
      for (const Node* node : graph->nodes())
        for (Value* input : node->inputs())
          if (input->constant() && !isListed[input->id()] && isLarge(bulkOf(*input->constant()))) {
            isListed[input->id()] = true;
            all.emplace_back(graph, input);
          }
    }
  return all;
}

}  // namespace

void mergeCopies(std::span<Graph* const> graphs, bool coversComputed) {
  constexpr size_t mostCompared = 4;  // or weights that differ only off the diagonal would each be read many times
  auto weights = weightsIn(graphs);
  std::erase_if(weights, [&](const auto& each) {
    const Constant& constant = *each.second->constant();
    return constant.cost() > 0 && !constant.blocks() && !coversComputed;
  });
  std::map<int64_t, int> countsBySize;
  for (const auto& [graph, value] : weights) ++countsBySize[bulkOf(*value->constant()).byteCount()];
  std::map<std::pair<int64_t, Bytes>, std::vector<Constant>> originals;
  for (const auto& [graph, value] : weights) {
    const Constant constant = bulkOf(*value->constant());
    if (countsBySize[constant.byteCount()] == 1) continue;
    std::vector<Constant>& alike = originals[{constant.byteCount(), fingerprintOf(constant)}];
    std::optional<Constant> same;
    for (const Constant& original : alike)
      if (!same) same = viewOf(original, constant);
    if (!same && alike.size() < mostCompared) alike.push_back(constant);
    if (!same || same->identity() == constant.identity()) continue;
    Value* view = graph->addConstant(withBulk(*value->constant(), *same));
    view->name = value->name;
    graph->replace(value, view);
  }
}

}  // namespace ferry
