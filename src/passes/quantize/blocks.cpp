#include "passes/quantize/blocks.h"

#include <algorithm>

#include "base/error.h"
#include "passes/quantize/histogram.h"

namespace ferry {
namespace {

struct Rounded {
  Tensor steps;
  Tensor scales;
};

Rounded rounded(const Tensor& weights, int64_t blockSize) {
  if (largestMagnitude(weights.as<float>()) > highestOf(DType::Float16))
    unsupported("int4 has float16 scales, and some weights are beyond their range; try ",
                option("quantize", "dynamic"));
  Rounded result{{DType::Int8, weights.shape()},
                 {DType::Float32, {weights.shape()[0], weights.shape()[1] / blockSize}}};
  roundBlocks(weights.as<float>(), result.scales.as<float>(), result.steps.as<int8_t>());
  return result;
}

// The squared error of four bits over the weights' own square, in some of their rows.
double relativeError(const Constant& weights, int64_t blockSize) {
  constexpr int64_t mostRows = 16;
  const Tensor exact = weights.rows(0, std::min(mostRows, weights.shape()[0])).load();
  const auto [steps, scales] = rounded(exact, blockSize);
  double error = 0;
  double size = 0;
  for (int64_t i = 0; i < exact.count(); ++i) {
    const double weight = exact.as<float>()[i];
    const double lost = weight - (steps.as<int8_t>()[i] * static_cast<double>(scales.as<float>()[i / blockSize]));
    error += lost * lost;
    size += weight * weight;
  }
  return size > 0 ? error / size : 0;
}

}  // namespace

bool fitsBlocks(const Constant& weights, int64_t blockSize) {
  return weights.shape().size() == 2 && weights.shape()[1] % blockSize == 0;
}

BlockWeights inBlocks(const Constant& weights, int64_t blockSize) {
  const Constant dense(weights.element(), weights.shape(), weights.bytes());
  const auto slab = [dense, blockSize](int64_t begin, int64_t end) {
    return rounded(dense.rows(begin, end).load(), blockSize);
  };
  const auto steps = [slab](int64_t begin, int64_t end) { return slab(begin, end).steps; };
  const auto scales = [slab](int64_t begin, int64_t end) { return slab(begin, end).scales.converted(DType::Float16); };
  return {Constant::computed(DType::Int8, weights.shape(), steps),
          Constant::computed(DType::Float16, {weights.shape()[0], weights.shape()[1] / blockSize}, scales)};
}

// A layer's relative error reaches the outputs whatever its size, so eight bits buy most in the small layers and in
// those that round worst. They also buy more near the ends of a model: the last layers' errors are not averaged out,
// and the first ones' are a large share of the little that has been computed. A table that is also a layer, as in a
// tied embedding, gives the outputs themselves.
std::vector<size_t> leastSensitive(std::span<const BlockCandidate> candidates, int64_t blockSize) {
  constexpr double wideShare = 0.15;  // of the layers' weights
  constexpr double endLayers = 16;    // this far from an end, an error counts twice
  std::vector<size_t> chosen;
  std::vector<std::pair<double, size_t>> layers;
  double budget = 0;
  for (size_t index = 0; index < candidates.size(); ++index) {
    const auto& [weights, feedsLayer, isLookedUp] = candidates[index];
    if (!feedsLayer) chosen.push_back(index);
    if (isLookedUp) continue;
    const auto count = static_cast<double>(weights.count());
    const auto depth = static_cast<double>(std::min(index, candidates.size() - 1 - index));
    layers.emplace_back(-relativeError(weights, blockSize) / count * (1 + (endLayers / (1 + depth))), index);
    budget += wideShare * count;
  }
  std::ranges::sort(layers);
  for (const auto& [sensitivity, index] : layers) {
    budget -= static_cast<double>(candidates[index].weights.count());
    if (budget < 0) chosen.push_back(index);
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace ferry
