#include "api/samples/wide.h"

#include <algorithm>

#include "base/error.h"
#include "eval/interpreter.h"
#include "ir/core_ops.h"
#include "ir/noise.h"
#include "ops/conversion.h"
#include "rewrite/ranges/narrowing.h"

namespace ferry {
namespace {

bool isWide(const Value* value) { return byteSize(value->dtype()) == 8; }

bool computesWidely(const Node& node) {
  return !node.is<Cast>() && !node.op().traits().onlyMoves && std::ranges::any_of(dataOf(node), isWide);
}

// A large number must not become a size or the count of a loop, and is rounded anyway once it is a float32.
bool takesLargeNumbers(const Graph& graph, const Value* input, ValueRanges& ranges) {
  const bool isIndexOrMask = ranges.isMask(input) || ranges.of(input).magnitude() <= 2 * largestCount;
  if (isIndexOrMask || input->isQuantized() || (!isWide(input) && input->dtype() != DType::Int32)) return false;
  std::unordered_set<const Value*> reached{input};
  std::unordered_set<const Value*> unrounded{input};
  bool isComputedWidely = false;
  for (const Node* node : graph.nodes()) {
    const auto reads = [&](const std::unordered_set<const Value*>& values) {
      return std::ranges::any_of(node->inputs(), [&](const Value* operand) { return values.contains(operand); });
    };
    if (!reads(reached)) continue;
    if (node->is<ReadSizes>() || node->is<While>()) return false;
    reached.insert_range(node->outputs());
    if (!reads(unrounded)) continue;
    isComputedWidely |= computesWidely(*node);
    for (const Value* result : node->outputs())
      if (isWide(result) || isInteger(result->dtype())) unrounded.insert(result);
  }
  return isComputedWidely;
}

Tensor largeNumbers(const Tensor& like, size_t seed) {
  constexpr double seconds = 1.7e9;
  constexpr double spread = 1000;
  const double unit = isInteger(like.dtype()) && byteSize(like.dtype()) == 8 ? 1000 : 1;
  return noise(like.dtype(), like.shape(), seconds * unit, (seconds + spread) * unit, seed);
}

bool runsOn(const Graph& graph, const std::vector<Tensor>& sample) {
  try {
    run(graph, sample);
    return true;
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return false;
  }
}

}  // namespace

Samples wideSamples(Graph& graph, const std::vector<Tensor>& ordinary) {
  ValueRanges ranges(graph, Narrowing::WhereSafe);
  // Each input alone, then all together.
  std::vector<std::vector<Tensor>> samples;
  std::vector<Tensor> together = ordinary;
  for (size_t i = 0; i < ordinary.size(); ++i) {
    if (!takesLargeNumbers(graph, graph.inputs()[i], ranges)) continue;
    std::vector<Tensor> alone = ordinary;
    alone[i] = largeNumbers(ordinary[i], i);
    if (!runsOn(graph, alone)) continue;
    together[i] = alone[i];
    samples.push_back(alone);
  }
  if (samples.size() > 1 && runsOn(graph, together)) samples.push_back(together);
  return {samples.size(), [samples](size_t index) { return samples[index]; }};
}

}  // namespace ferry
