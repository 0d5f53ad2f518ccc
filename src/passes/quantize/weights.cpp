#include "passes/quantize/weights.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ops/indexing.h"
#include "passes/quantize/histogram.h"
#include "passes/quantize/quantize.h"
#include "rewrite/analysis/layers.h"

namespace ferry {
namespace {

std::optional<Constant> compressed(const Constant& weights, DType stored) {
  const std::vector<double> magnitudes = rowMagnitudes(weights);
  const double limit = highestOf(stored == DType::Float16 ? stored : DType::Float32);
  if (std::ranges::max(magnitudes) > limit) return std::nullopt;
  return weights.converted(stored == DType::Float16 ? stored : symmetricInt8(magnitudes, true));
}

bool holdsWeights(const Use& use) {
  if (!use.node) return false;
  if (use.node->op().traits().isLayer) return use.slot == 1;
  return use.node->is<Gather>() && use.slot == 0;
}

bool compress(Value* weights, Node& firstUser, DType stored, const Target& target) {
  const std::optional<Constant> small = compressed(*weights->constant(), stored);
  if (!small) return false;
  Builder b(firstUser);
  Value* restored = b.add(Dequantize(), {b.constant(*small)});
  restored->producer()->input()->name = weights->name;
  if (const Verdict refusal = target.verdictOn(*restored->producer()))
    unsupported("the weights cannot be stored as ", stored, ": ", refusal->reason);
  b.graph().replace(weights, restored);
  return true;
}

}  // namespace

bool isCompressible(const Value* weights) {
  constexpr int64_t fewest = 1024;  // below this, the scales and the extra node cost about as much as is saved
  return weights->constant() && weights->element() == DType::Float32 && weights->constant()->count() >= fewest;
}

void forEachRow(const Constant& weights, const std::function<void(int64_t, std::span<const float>)>& visit) {
  const int64_t count = weights.shape().empty() ? 1 : weights.shape()[0];
  const SourcePtr bytes = weights.bytes();
  const Tensor row(DType::Float32, {count == 0 ? 0 : weights.count() / count});
  for (int64_t index = 0; index < count; ++index) {
    bytes->read(index * row.bytes().size(), row.bytes());
    visit(index, row.as<float>());
  }
}

std::vector<double> rowMagnitudes(const Constant& weights) {
  std::vector<double> magnitudes;
  forEachRow(weights, [&](int64_t, std::span<const float> row) { magnitudes.push_back(largestMagnitude(row)); });
  return magnitudes;
}

std::optional<Element> elementSpanning(const Constant& weights, DType dtype, bool isSymmetric) {
  float low = 0;
  float high = 0;
  forEachRow(weights, [&](int64_t, std::span<const float> row) {
    for (const float value : row) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
  });
  if (!std::isfinite(high - low)) return std::nullopt;
  return isSymmetric ? symmetricElement(dtype, std::max(-low, high)) : elementFor(dtype, low, high);
}

Element symmetricInt8(std::vector<double> magnitudes, bool perRow) {
  constexpr double smallest = 1e-12;  // a row of zeros still needs a scale
  if (!perRow) magnitudes = {std::ranges::max(magnitudes)};
  for (double& scale : magnitudes) scale = static_cast<float>(std::max(scale, smallest) / highestOf(DType::Int8));
  return {DType::Int8, {std::move(magnitudes)}};
}

int64_t compressWeights(Graph& graph, DType stored, const Target& target, const NodeFilter& staysFloat) {
  const auto mayShrink = [&](const Use& use) { return holdsWeights(use) && !staysFloat(*use.node); };
  int64_t count = 0;
  for (Graph* each : withSubgraphs(graph))
    for (Node* node : each->nodes())
      for (Value* input : Values(node->inputs()))
        if (isCompressible(input) && !input->uses().empty() && std::ranges::all_of(input->uses(), mayShrink))
          count += compress(input, *node, stored, target) ? 1 : 0;
  return count;
}

}  // namespace ferry
