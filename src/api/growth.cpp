#include "api/growth.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "api/loading.h"
#include "ir/block_weights.h"
#include "passes/copies.h"
#include "passes/quantize/compress.h"
#include "rewrite/analysis/layers.h"

namespace ferry {
namespace {

constexpr double mostGrowth = 1.25;
constexpr double smallestSource = 100e3;

double bytesOfBlocks(const BlockWeights& blocks) {
  return (static_cast<double>(blocks.steps.count() * blocks.bits) / 8) + static_cast<double>(blocks.scales.byteCount());
}

std::vector<const Node*> nodesOf(const Model& model) {
  std::vector<const Node*> nodes;
  for (const Signature& signature : model.signatures)
    for (const Graph* graph : withSubgraphs(*signature.graph)) nodes.append_range(graph->nodes());
  return nodes;
}

// LiteRT widens small weights anew for each length, and the users of a chat model choose its precision themselves.
bool wantsWideWeights(const Model& model) {
  return model.annotations.chat ||
         std::ranges::any_of(nodesOf(model), [](const Node* node) { return hasVaryingLength(*node); });
}

std::string nodeThatGrewMost(const Model& model, const Census& before, const Census& after) {
  const auto growthOf = [&](const auto& entry) {
    return entry.second - (before.bytesOf.contains(entry.first) ? before.bytesOf.at(entry.first) : 0);
  };
  if (after.bytesOf.empty()) return "its nodes";
  const SourceNode& node = model.sourceNodes[std::ranges::max_element(after.bytesOf, {}, growthOf)->first];
  return text("nodes such as the ", node.op, " ", node.name);
}

}  // namespace

Census::Census(const Model& model, const Target* target) {
  std::set<std::pair<const Source*, Ints>> seen;
  for (const Node* node : nodesOf(model))
    for (const Value* input : node->inputs()) {
      const Constant* constant = input->constant();
      if (!constant || constant->dtype() == DType::Other || (!target && constant->isSplat())) continue;
      const bool isInBlocks = constant->blocks() && (!target || target->keepsBlocks(*node));
      const double size = isInBlocks ? bytesOfBlocks(*constant->blocks()) : static_cast<double>(constant->byteCount());
      if (!seen.insert(constant->identity()).second) {
        repeatedBytes += size;
        continue;
      }
      bytes += size;
      elements += static_cast<double>(constant->count());
      hasBlocks |= isInBlocks;
      if (!node->origin.empty()) bytesOf[node->origin[0]] += size;
    }
}

Growth::Growth(const Model& model, uint64_t sourceBytes) : sourceBytes_(static_cast<double>(sourceBytes)) {
  if (sourceBytes_ >= smallestSource) before_.emplace(model);
}

bool Growth::curb(Model& model, const Target& target, const Options& options) const {
  constexpr double noticedGrowth = 1.1;
  if (!before_) return false;
  const Census after(model, &target);
  if (after.elements > noticedGrowth * before_->elements) mergeCopies(graphsOf(model), /*coversComputed=*/true);
  if (after.bytes < noticedGrowth * sourceBytes_ || options.dequantize || wantsWideWeights(model)) return false;
  return compressWeights(graphsOf(model), target, {CompressionRequest::Exact, [](const Node&) { return false; }}) > 0;
}

std::optional<Message> Growth::explain(const Model& model, const Target& target, const Written& written,
                                       const Options& options) const {
  double bytes = 0;
  for (const NamedFile& file : written.files) bytes += static_cast<double>(file.content->size());
  if (!before_ || bytes <= mostGrowth * sourceBytes_ || options.dequantize || model.annotations.chat)
    return std::nullopt;

  const Census after(model, &target);
  const double added = std::max(after.elements - before_->elements, 0.0) * after.bytes / std::max(after.elements, 1.0);
  const double widened = after.bytes - added - sourceBytes_;
  const double rest = bytes - after.bytes;
  constexpr double mostBytesOfOp = 500;
  Message warning =
      text("the result is ", std::round(10 * bytes / sourceBytes_) / 10, " times the size of the source: ");
  if (widened >= std::max(added, rest)) {
    warning.words +=
        "this runtime has no fast form of the source's compact weights that gives the same numbers, so they are "
        "widened";
    if (options.quantize.mode != QuantizeMode::None) return warning;
    if (!before_->hasBlocks) return message(warning, ". ", option("quantize", "dynamic"), " makes them small");
    return message(warning, ". ", option("quantize", "int4"), " keeps their integers in a format that has blocks, and ",
                   option("quantize", "dynamic"), " suits the others");
  }
  if (added >= rest)
    return message(warning, "for ", nodeThatGrewMost(model, *before_, after),
                   ", the forms that this runtime has, or runs faster, take more constants");
  if (rest < mostBytesOfOp * static_cast<double>(written.ops.size()))
    return message(warning, "this runtime needs ", written.ops.size(), " ops for the source's ",
                   model.sourceNodes.size());
  return message(warning, after.repeatedBytes > rest / 2
                              ? "this runtime's fast layers each need their own copy of shared weights"
                              : "this format takes more room for the same constants, with their scales and names");
}

}  // namespace ferry
