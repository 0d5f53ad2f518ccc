#include "eval/comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "eval/agreement.h"
#include "ir/noise.h"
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

double outputError(const Tensor& actual, const ExpectedOutput& expected, Measure measure) {
  const Tensor& wanted = expected.tensor;
  const Tensor candidate = fitted(comparable(actual, wanted), wanted.type());
  if (candidate.shape() != wanted.shape()) return infinite;
  const double error = errorOf(candidate, expected, measure).error;
  const bool mustBeExact = measure == Measure::Largest && !isFloat(wanted.dtype());
  return mustBeExact && error > 0 ? std::max(error, 1.0) : error;
}

// Whether `order` only moves the channels. It permutes the axes of `shape` that are not of size 1.
bool changesLayout(const Ints& order, const Ints& shape) {
  const Ints toLast = movingAxis(std::ssize(order), shape[0] == 1 ? 0 : 1, std::ssize(order) - 1);
  return order == toLast || order == inverse(toLast);
}

Ints withoutOnes(Ints shape) {
  std::erase(shape, 1);
  return shape;
}

struct Match {
  double error;
  Ints order;  // of the actual tensor's axes that are not of size 1
  bool isScrambled = false;
};

// Nothing if the two cannot be the same tensor.
std::optional<Match> matchOf(const Tensor& actual, const Tensor& expected, Measure measure) {
  constexpr double closeEnough = 1e-4;
  if (actual.count() != expected.count() || actual.dtype() == DType::Other || expected.dtype() == DType::Other)
    return std::nullopt;
  const Tensor squeezed = comparable(actual, expected).reshaped(withoutOnes(actual.shape()));
  Ints order = sequence(0, squeezed.rank());
  Match best{distance(squeezed, expected, measure), order};
  while (best.error > closeEnough && squeezed.rank() <= mostPermutedRank &&
         std::ranges::next_permutation(order).found) {
    if (permuted(squeezed.shape(), order) != withoutOnes(expected.shape())) continue;
    const double error = distance(transposed(squeezed, order), expected, measure);
    if (error < best.error) best = {error, order, !changesLayout(order, expected.shape())};
  }
  return best;
}

// The expected tensor in the form of the actual one.
Tensor standIn(const Tensor& expected, const Tensor& actual, const Match& match) {
  const Tensor matching = expected.reshaped(permuted(withoutOnes(actual.shape()), match.order));
  return transposed(matching, inverse(match.order)).reshaped(actual.shape());
}

// Whole numbers are left alone, since they are exact in any implementation and may become indices.
Tensor jittered(const Tensor& tensor, size_t seed) {
  constexpr double roundingError = 0x1p-22;
  const Tensor result = noise(DType::Float32, tensor.shape(), 1 - roundingError, 1 + roundingError, seed);
  std::ranges::transform(tensor.as<float>(), result.as<float>(), result.as<float>().begin(),
                         [](float value, float factor) { return value == std::trunc(value) ? value : value * factor; });
  return result;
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

// A sample's figures are the errors of the outputs, and then these for each pair.
enum PairFigure : uint8_t { IdFigure, ErrorFigure, ScrambledFigure, FiguresOfPair };

class Comparer {
 public:
  Comparer(const Graph& reference, const Graph& other, const ComparisonRequest& request, size_t sampleCount)
      : reference_(reference),
        other_(other),
        request_(request),
        interpreter_({.mostKeptBytes = sampleCount > 1 ? keptBytesForSamples : RunOptions().mostKeptBytes}) {
    for (const Node* node : other.nodes())
      for (const Value* value : node->outputs())
        if (!value->name.empty() && !request.jitters) shared_.insert(value->name);
  }

  Figures figuresOf(const std::vector<Tensor>& sample) {
    const std::vector<Tensor> inputs = inputsFor(reference_, sample);
    kept_.clear();
    keptBytes_ = 0;
    const std::vector<ExpectedOutput> expected = runReference(
        interpreter_, reference_, inputs, onResults([&](const Value& value, Tensor& tensor) { keep(value, tensor); }));
    Figures figures(expected.size());
    try {
      const std::vector<Tensor> actual =
          interpreter_.run(other_, inputsFor(other_, inputs),
                           onResults([&](const Value& value, Tensor& tensor) { check(value, tensor, figures); }));
      for (size_t i = 0; i < expected.size(); ++i)
        figures[i] = outputError(actual.at(i), expected[i], request_.measure);
    } catch (const Error& error) {
      if (error.code != ErrorCode::InvalidModel) throw;
      fail(ErrorCode::Mismatch, "the converted model fails on inputs that the source takes: ", error.message);
    }
    return figures;
  }

  Comparison summarise(const std::vector<Figures>& samples) const {
    Comparison comparison{.outputErrors = std::vector<double>(reference_.outputs().size())};
    std::vector<std::optional<Comparison::Pair>> worst(reference_.valueCount());
    for (const Figures& figures : samples) {
      size_t next = 0;
      for (double& error : comparison.outputErrors) {
        const double own = figures[next++];
        error = request_.averages ? error + (own / static_cast<double>(samples.size())) : std::max(error, own);
      }
      for (; next < figures.size(); next += FiguresOfPair) {
        const double* pair = &figures[next];
        auto& known = worst[static_cast<size_t>(pair[IdFigure])];
        if (!known || pair[ErrorFigure] > known->error)
          known = {nullptr, pair[ErrorFigure], pair[ScrambledFigure] != 0};
      }
    }
    for (const Node* node : reference_.nodes())
      for (const Value* value : node->outputs())
        if (const auto& pair = worst[value->id()]) comparison.pairs.push_back({value, pair->error, pair->isScrambled});
    return comparison;
  }

 private:
  static Interpreter::Around onResults(const std::function<void(const Value&, Tensor&)>& visit) {
    return [visit](const Node& node, std::vector<Tensor> operands, const Interpreter::Step& step) {
      std::vector<Tensor> results = step(std::move(operands));
      for (size_t i = 0; i < results.size(); ++i) visit(*node.output(i), results[i]);
      return results;
    };
  }

  void keep(const Value& value, const Tensor& tensor) {
    if (!shared_.contains(value.name) || keptBytes_ > mostKeptBytes) return;
    keptBytes_ += std::ssize(tensor.bytes());
    kept_.emplace(value.name, std::pair(&value, tensor));
  }

  void check(const Value& value, Tensor& tensor, Figures& figures) {
    const bool isPlainFloat = tensor.element() == DType::Float32;
    if (request_.jitters && isPlainFloat && !value.producer()->op().traits().onlyMoves)
      tensor = jittered(tensor, value.id());
    const auto namesake = kept_.extract(value.name);
    if (!namesake) return;
    const auto& [original, wanted] = namesake.mapped();
    const std::optional<Match> match = matchOf(tensor, wanted, request_.measure);
    if (!match) return;
    figures.insert(figures.end(), {static_cast<double>(original->id()), match->error, match->isScrambled ? 1.0 : 0.0});
    if (match->error < request_.rejoinsWithin && isPlainFloat && wanted.element() == DType::Float32)
      tensor = standIn(wanted, tensor, *match);
  }

  const Graph& reference_;
  const Graph& other_;
  ComparisonRequest request_;
  Interpreter interpreter_;
  std::set<std::string> shared_;  // the names of the other graph's inner tensors
  std::map<std::string, std::pair<const Value*, Tensor>> kept_;
  int64_t keptBytes_ = 0;
};

}  // namespace

Task<Comparison> compare(const Graph& reference, const Graph& other, const Samples& samples,
                         ComparisonRequest request) {
  Comparer comparer(reference, other, request, samples.count);
  const auto measure = [&](size_t index) { return comparer.figuresOf(samples.load(index)); };
  co_return comparer.summarise(co_await figuresOfEach(Stage::Verifying, samples.count, measure));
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
