#include "eval/comparison.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "base/error.h"
#include "eval/interpreter.h"
#include "ops/attributes/window.h"
#include "ops/shaping.h"

namespace ferry {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr int64_t mostKeptBytes = int64_t{1} << 30;  // later inner tensors go uncompared
constexpr int64_t mostPermutedRank = 6;

// Where only one side is quantized and both have the same type, the stored integers carry over unchanged.
Tensor as(const Tensor& tensor, const Element& element) {
  const bool isPlain = !tensor.element().isQuantized() || !element.isQuantized();
  return tensor.dtype() == element.dtype && isPlain ? tensor.relabelled(element, tensor.shape())
                                                    : tensor.converted(element);
}

Tensor transposed(const Tensor& tensor, const Ints& permutation) {
  return viewed(tensor, permuted(tensor.shape(), permutation), {permuted(denseStrides(tensor.shape()), permutation)});
}

bool fits(const Ints& sizes, const Shape& shape) {
  return std::ranges::equal(sizes, shape, [](int64_t size, const Dim& dim) { return dim.valueOr(size) == size; });
}

// The tensor with its channels moved first or last, if only that fits the type. Other converters change layouts so.
Tensor fitted(const Tensor& tensor, const Type& type) {
  if (!type.isRanked() || fits(tensor.shape(), type.shape())) return tensor;
  if (tensor.rank() >= 3) {
    const Ints toLast = layoutChange(Layout::ChannelsFirst, Layout::ChannelsLast, tensor.rank());
    for (const Ints& permutation : {toLast, inverse(toLast)})
      if (fits(permuted(tensor.shape(), permutation), type.shape())) return transposed(tensor, permutation);
  }
  return tensor.count() == 1 && elementCount(type.shape()) == 1 ? tensor.reshaped(fixedSizes(type.shape())) : tensor;
}

Tensor comparable(const Tensor& actual, const Tensor& expected) {
  const bool sharesIntegers =
      actual.dtype() == expected.dtype() && actual.element().isQuantized() != expected.element().isQuantized();
  return sharesIntegers ? as(actual, expected.element())
                        : actual.converted(actual.element().isQuantized() ? DType::Float32 : actual.dtype());
}

double outputError(const Tensor& actual, const Tensor& expected, Measure measure) {
  const Tensor candidate = fitted(comparable(actual, expected), expected.type());
  if (candidate.shape() != expected.shape()) return infinite;
  const double error = distance(candidate, expected, measure);
  const bool mustBeExact = measure == Measure::Largest && !isFloat(expected.dtype());
  return mustBeExact && error > 0 ? std::max(error, 1.0) : error;
}

// Whether `order` only moves the channels. It permutes the axes of `shape` that are not of size 1.
bool changesLayout(const Ints& order, const Ints& shape) {
  const Ints toLast = movingAxis(std::ssize(order), shape[0] == 1 ? 0 : 1, std::ssize(order) - 1);
  return order == toLast || order == inverse(toLast);
}

// Nothing if the two cannot be the same tensor.
std::optional<Comparison::Pair> pairOf(const Value* value, const Tensor& actual, const Tensor& expected,
                                       Measure measure) {
  constexpr double closeEnough = 1e-4;
  if (actual.count() != expected.count() || actual.dtype() == DType::Other || expected.dtype() == DType::Other)
    return std::nullopt;
  const auto withoutOnes = [](Ints shape) {
    std::erase(shape, 1);
    return shape;
  };
  const Tensor squeezed = comparable(actual, expected).reshaped(withoutOnes(actual.shape()));
  Comparison::Pair best{value, distance(squeezed, expected, measure)};
  Ints order = sequence(0, squeezed.rank());
  while (best.error > closeEnough && squeezed.rank() <= mostPermutedRank &&
         std::ranges::next_permutation(order).found) {
    if (permuted(squeezed.shape(), order) != withoutOnes(expected.shape())) continue;
    const double error = distance(transposed(squeezed, order), expected, measure);
    if (error < best.error) best = {value, error, !changesLayout(order, expected.shape())};
  }
  return best;
}

// In the element types and axis orders of the graph's inputs.
std::vector<Tensor> inputsFor(const Graph& graph, const std::vector<Tensor>& given) {
  std::vector<Tensor> inputs;
  for (const Value* input : graph.inputs()) {
    inputs.push_back(fitted(as(given.at(inputs.size()), input->element()), input->type()));
    if (input->type().isRanked() && !fits(inputs.back().shape(), input->shape()))
      fail(ErrorCode::Mismatch, "the input ", input->name, " has the shape ", input->shape(), " and cannot take ",
           inputs.back().shape());
  }
  return inputs;
}

std::vector<Tensor> runObserved(const Graph& graph, std::vector<Tensor> inputs,
                                const std::function<void(const Value&, const Tensor&)>& observe) {
  const auto around = [&](const Node& node, std::vector<Tensor> operands, const RunOptions::Step& step) {
    std::vector<Tensor> results = step(std::move(operands));
    for (size_t i = 0; i < results.size(); ++i) observe(*node.output(i), results[i]);
    return results;
  };
  return run(graph, std::move(inputs), {.around = around});
}

}  // namespace

Comparison compare(const Graph& reference, const Graph& other, const Samples& samples, Measure measure) {
  std::set<std::string> shared;
  for (const Node* node : other.nodes())
    for (const Value* value : node->outputs())
      if (!value->name.empty()) shared.insert(value->name);

  Comparison comparison{.outputErrors = std::vector<double>(reference.outputs().size())};
  std::vector<std::optional<Comparison::Pair>> worst(reference.valueCount());
  for (size_t sample = 0; sample < samples.count; ++sample) {
    const std::vector<Tensor> inputs = inputsFor(reference, samples.load(sample));
    std::map<std::string, std::pair<const Value*, Tensor>> kept;
    int64_t keptBytes = 0;
    const std::vector<Tensor> expected = runObserved(reference, inputs, [&](const Value& value, const Tensor& tensor) {
      if (!shared.contains(value.name) || keptBytes > mostKeptBytes) return;
      keptBytes += std::ssize(tensor.bytes());
      kept.emplace(value.name, std::pair(&value, tensor));
    });
    const auto comparePair = [&](const Value& value, const Tensor& tensor) {
      const auto namesake = kept.extract(value.name);
      if (!namesake) return;
      const auto& [original, wanted] = namesake.mapped();
      const std::optional<Comparison::Pair> pair = pairOf(original, tensor, wanted, measure);
      if (auto& known = worst[original->id()]; pair && (!known || pair->error > known->error)) known = pair;
    };
    try {
      const std::vector<Tensor> actual = runObserved(other, inputsFor(other, inputs), comparePair);
      for (size_t i = 0; i < expected.size(); ++i)
        comparison.outputErrors[i] =
            std::max(comparison.outputErrors[i], outputError(actual.at(i), expected[i], measure));
    } catch (const Error& error) {
      if (error.code != ErrorCode::InvalidModel) throw;
      fail(ErrorCode::Mismatch, "the converted model fails on inputs that the source takes: ", error.message);
    }
  }
  for (const Node* node : reference.nodes())
    for (const Value* value : node->outputs())
      if (const auto& pair = worst[value->id()]) comparison.pairs.push_back(*pair);
  return comparison;
}

std::vector<std::pair<Tensor, Tensor>> outputsOfBoth(const Graph& reference, const Graph& other,
                                                     const std::vector<Tensor>& sample) {
  const std::vector<Tensor> inputs = inputsFor(reference, sample);
  const std::vector<Tensor> actual = run(other, inputsFor(other, inputs));
  std::vector<std::pair<Tensor, Tensor>> outputs;
  for (const Tensor& expected : run(reference, inputs))
    outputs.emplace_back(expected, fitted(comparable(actual.at(outputs.size()), expected), expected.type()));
  return outputs;
}

const Comparison::Pair* firstMismatch(const Comparison& comparison, const Graph& reference, double tolerance) {
  std::vector<bool> feedsMismatch(reference.valueCount());
  const auto feeds = [&](const Value* value) { return feedsMismatch[value->id()]; };
  for (size_t i = 0; i < comparison.outputErrors.size(); ++i)
    if (comparison.outputErrors[i] > tolerance) feedsMismatch[reference.outputs()[i]->id()] = true;
  for (const Node* node = reference.last(); node; node = node->previous())
    if (std::ranges::any_of(node->outputs(), feeds))
      for (const Value* input : node->inputs()) feedsMismatch[input->id()] = true;
  const auto found = std::ranges::find_if(
      comparison.pairs, [&](const auto& pair) { return pair.error > tolerance && feeds(pair.value); });
  if (found == comparison.pairs.end()) return nullptr;
  for (const Value* input : found->value->producer()->inputs()) {
    const auto before = std::ranges::find(comparison.pairs, input, &Comparison::Pair::value);
    if (before != comparison.pairs.end() && before->isScrambled && input->producedBy<Transpose>()) return &*before;
  }
  return &*found;
}

}  // namespace ferry
