#include "eval/comparison.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "base/error.h"
#include "eval/interpreter.h"
#include "ops/support/window.h"

namespace ferry {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr int64_t mostKeptBytes = int64_t{1} << 30;  // later inner tensors go uncompared
constexpr int64_t mostPermutedRank = 6;

// A format without quantized types holds the same integers plainly.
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

// Other converters move the channels of inputs and outputs.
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

// Nothing if the two cannot be the same tensor.
std::optional<double> innerError(const Tensor& actual, const Tensor& expected, Measure measure) {
  if (actual.count() != expected.count() || actual.dtype() == DType::Other || expected.dtype() == DType::Other)
    return std::nullopt;
  const Tensor candidate = comparable(actual, expected);
  const auto withoutOnes = [](Ints shape) {
    std::erase(shape, 1);
    return shape;
  };
  const Tensor squeezed = candidate.reshaped(withoutOnes(candidate.shape()));
  double error = distance(candidate, expected, measure);
  Ints order = sequence(0, squeezed.rank());
  while (error > 0 && squeezed.rank() <= mostPermutedRank && std::ranges::next_permutation(order).found)
    if (permuted(squeezed.shape(), order) == withoutOnes(expected.shape()))
      error = std::min(error, distance(transposed(squeezed, order), expected, measure));
  return error;
}

std::vector<Tensor> runObserved(const Graph& graph, const std::vector<Tensor>& given,
                                const std::function<void(const Value&, const Tensor&)>& observe) {
  std::vector<Tensor> inputs;
  for (const Value* input : graph.inputs()) {
    inputs.push_back(fitted(as(given.at(inputs.size()), input->element()), input->type()));
    if (input->type().isRanked() && !fits(inputs.back().shape(), input->shape()))
      fail(ErrorCode::Mismatch, "the input ", input->name, " has the shape ", input->shape(), " and cannot take ",
           inputs.back().shape());
  }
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
  std::vector<std::optional<double>> errors(reference.valueCount());
  for (size_t sample = 0; sample < samples.count; ++sample) {
    const std::vector<Tensor> inputs = samples.load(sample);
    std::map<std::string, std::pair<size_t, Tensor>> kept;
    int64_t keptBytes = 0;
    const std::vector<Tensor> expected = runObserved(reference, inputs, [&](const Value& value, const Tensor& tensor) {
      if (!shared.contains(value.name) || keptBytes > mostKeptBytes) return;
      keptBytes += std::ssize(tensor.bytes());
      kept.emplace(value.name, std::pair(value.id(), tensor));
    });
    const auto comparePair = [&](const Value& value, const Tensor& tensor) {
      const auto namesake = kept.extract(value.name);
      if (!namesake) return;
      const auto& [id, wanted] = namesake.mapped();
      errors[id] = std::max(errors[id], innerError(tensor, wanted, measure));
    };
    try {
      const std::vector<Tensor> actual = runObserved(other, inputs, comparePair);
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
      if (const std::optional<double> error = errors[value->id()]) comparison.pairs.push_back({value, *error});
  return comparison;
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
  return found == comparison.pairs.end() ? nullptr : &*found;
}

}  // namespace ferry
