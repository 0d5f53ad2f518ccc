#include "api/verification.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "api/dialogue.h"
#include "api/pairing.h"
#include "api/samples/wide.h"
#include "eval/comparison.h"
#include "formats/chat/interface.h"
#include "ir/block_weights.h"
#include "ir/core_ops.h"
#include "ir/noise.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

constexpr double floatTolerance = 1e-3;
constexpr double halfTolerance = 1e-2;
constexpr double integerTolerance = 0.1;
constexpr double ownErrorMargin = 10;

// Bytes take all of their values, other reals lie between -1 and 1, and indices and masks are 0 or 1.
Tensor seededValues(const Element& element, const Ints& shape, size_t seed) {
  const DType dtype = element.dtype;
  if (isInteger(dtype) && byteSize(dtype) == 1)
    return noise(dtype, shape, lowestOf(dtype), highestOf(dtype), seed).relabelled(element, shape);
  if (isFloat(dtype) || element.isQuantized()) return noise(element, shape, -1, 1, seed);
  return noise(element, shape, 0, 2, seed);
}

// Dynamic axes take the size that the converted model has fixed, or else 1 for a batch and a moderate one otherwise.
Samples seededSamples(const Graph& source, const Graph& converted) {
  constexpr int64_t moderateSize = 64;
  std::map<Dim, int64_t, Dim::Before> sizes;
  std::vector<Tensor> inputs;
  for (const Value* input : source.inputs()) {
    const Type& twin = converted.inputs()[inputs.size()]->type();
    const Shape& declared = input->type().isRanked() ? input->shape() : twin.shape();
    const bool hasTwinShape = twin.isRanked() && twin.shape().size() == declared.size();
    Ints shape;
    for (const Dim& dim : declared) {
      const int64_t usual = shape.empty() ? 1 : moderateSize;
      sizes.try_emplace(dim, hasTwinShape ? twin.shape()[shape.size()].valueOr(usual) : usual);
      shape.push_back(dim.valueOr(sizes.at(dim)));
    }
    // An input that has become integers can only take the values within its range.
    const bool becameIntegers = isFloat(input->dtype()) && twin.element.isPerTensor();
    const Tensor values = seededValues(becameIntegers ? twin.element : input->element(), shape, inputs.size());
    inputs.push_back(becameIntegers ? values.converted(input->element()) : values);
  }
  return {1, [inputs](size_t) { return inputs; }};
}

bool hasRoundingBlocks(const Value* value) {
  const auto blocks = value->constant() ? value->constant()->blocks() : nullptr;
  return blocks && blocks->roundsInputs;
}

double toleranceFor(Graph& graph) {
  double tolerance = floatTolerance;
  for (const Graph* each : withSubgraphs(graph))
    for (const Node* node : each->nodes()) {
      const auto isHalf = [](const Value* value) { return isFloat(value->dtype()) && byteSize(value->dtype()) == 2; };
      if (touchesQuantized(*node) || std::ranges::any_of(node->inputs(), hasRoundingBlocks)) return integerTolerance;
      if (std::ranges::any_of(node->inputs(), isHalf)) tolerance = halfTolerance;
    }
  return tolerance;
}

std::string rounded(double error) {
  if (!std::isfinite(error)) return "infinite";
  const double unit = error == 0 ? 1 : std::pow(10, std::floor(std::log10(error)) - 1);
  return text(std::round(error / unit) * unit);
}

std::string verdictOf(const Verification& result) {
  const auto& worst = std::ranges::max(result.outputs, {}, &Verification::Difference::error);
  std::string figures = text(rounded(worst.error), ", and ", rounded(result.tolerance), " is allowed");
  if (const auto& top = result.topTokens)
    figures += text(". After a prefill, the top token agrees in ", top->same, " of ", top->steps, " decode steps");
  if (result.matches)
    return text("the outputs match: the error is ", figures,
                ". This ran in our interpreter, which cannot see a fault in the device's runtime");
  std::string verdict = text("the output ", worst.tensor, " does not match: the error is ", figures);
  if (!result.firstMismatch) return verdict;
  const double error = result.firstMismatch->error;
  return text(verdict, ". The first node that diverges is ", result.firstMismatch->node,
              error > result.tolerance ? ", by " + rounded(error) : ", in the order of its axes");
}

Task<Comparison> compareOn(const Graph& source, const Graph& converted, const Samples& samples,
                           ComparisonRequest request, bool isSeeded) {
  try {
    co_return co_await compare(source, converted, samples, request);
  } catch (const Error& error) {
    if (error.code != ErrorCode::InvalidModel) throw;
    if (isSeeded)
      badUsage("the source model does not run on seeded inputs (", error.message, "); give real ones with ",
               option("data"));
    badUsage("the source model does not run on these inputs: ", error.message);
  }
}

double worstOf(const Comparison& comparison) { return std::ranges::max(comparison.outputErrors); }

// Some models, such as vocoders, amplify rounding errors until no two implementations agree. This gives the error that
// the source makes against itself, if that explains how far the converted model is from it.
Task<std::optional<double>> ownErrorExplaining(const Comparison& comparison, const Graph& source,
                                               const Graph& converted, const Samples& samples) {
  const Comparison own = co_await compare(source, source, samples, {.measure = Measure::Largest, .jitters = true});
  for (const auto [error, ownError] : std::views::zip(comparison.outputErrors, own.outputErrors))
    if (error > floatTolerance && (error > ownErrorMargin * ownError || std::isinf(error))) co_return std::nullopt;
  if (worstOf(comparison) <= halfTolerance) co_return worstOf(own);
  // A real fault could hide in that much noise. So the models must also agree when errors cannot build up.
  const Comparison stepwise =
      co_await compare(source, converted, samples, {.measure = Measure::Largest, .rejoinsWithin = floatTolerance});
  co_return worstOf(stepwise) <= floatTolerance ? std::optional(worstOf(own)) : std::nullopt;
}

// The caches are judged by the logits that they lead to, so the models may differ in how they keep them.
Verification compareInDialogue(const Model& source, const Model& converted, Verification result) {
  const Dialogue dialogue = dialogueFor(source, converted);
  const Tensor expected = logitsIn(source, dialogue);
  const Tensor actual = logitsIn(converted, dialogue);
  const auto topToken = [](const Tensor& logits, int64_t step) {
    const auto row = logits.as<float>().subspan(step * logits.shape()[1], logits.shape()[1]);
    return std::ranges::max_element(row) - row.begin();
  };
  Verification::TopTokens& top = result.topTokens.emplace(0, expected.shape()[0]);
  for (int64_t step = 0; step < top.steps; ++step)
    top.same += topToken(actual, step) == topToken(expected, step) ? 1 : 0;
  result.samples = 1;
  result.outputs = {{std::string(chat::logits), "", distance(actual, expected, result.measure)}};
  result.matches = result.outputs[0].error <= result.tolerance;
  result.message = verdictOf(result);
  return result;
}

// Inputs that have changed their type cannot hold large numbers.
Samples largeNumbersFor(Graph& source, const Graph& converted, const Samples& seeded) {
  if (!std::ranges::equal(source.inputs(), converted.inputs(), {}, &Value::dtype, &Value::dtype)) return {};
  return wideSamples(source, seeded.load(0));
}

void conclude(Verification& result, const Comparison& comparison, const Model& reference) {
  const Signature& signature = reference.signatures[0];
  const auto describe = [&](const Comparison::Pair& pair) {
    const Origin& origin = pair.value->producer()->origin;
    return Verification::Difference{
        pair.value->name, origin.empty() ? pair.value->name : reference.sourceNodes[origin[0]].name, pair.error};
  };
  for (const double error : comparison.outputErrors)
    result.outputs.push_back({signature.outputNames[result.outputs.size()], "", error});
  for (const Comparison::Pair& pair : comparison.pairs) result.tensors.push_back(describe(pair));
  if (const Comparison::Pair* pair = firstMismatch(comparison, *signature.graph, result.tolerance))
    result.firstMismatch = describe(*pair);
  result.matches = worstOf(comparison) <= result.tolerance;
  result.message = verdictOf(result);
}

}  // namespace

Task<Verification> verify(OpenModel source, OpenModel converted, Options options, const FileSet* extras) {
  const Pairing paired = pairModels(source, converted, options, extras);
  Graph& graph = *paired.source.signatures[0].graph;
  Graph& other = *paired.converted.signatures[0].graph;
  const std::optional<double> mostError = options.quantize.mostError;
  const double usual = std::max(toleranceFor(graph), toleranceFor(other));
  Verification result{.measure = usual > floatTolerance ? Measure::L2 : Measure::Largest,
                      .tolerance = mostError.value_or(usual)};
  if (paired.isDialogue) co_return compareInDialogue(paired.source, paired.converted, result);
  const bool isSeeded = paired.samples.count == 0;
  Samples samples = isSeeded ? seededSamples(graph, other) : paired.samples;
  if (!options.data) samples = samples.spread(measuredSamples);
  result.samples = samples.count;
  result.files = samples.files;
  // The quantizer held the mean over these same samples to the limit.
  const ComparisonRequest request{result.measure, /*averages=*/mostError && options.calibration && !options.data};
  Comparison comparison = co_await compareOn(graph, other, samples, request, isSeeded);

  std::string remark;
  if (worstOf(comparison) > result.tolerance && result.measure == Measure::Largest && !mostError) {
    if (const std::optional<double> own = co_await ownErrorExplaining(comparison, graph, other, samples)) {
      result.tolerance = ownErrorMargin * *own;
      remark = text(". The source amplifies rounding errors: those alone change its outputs by ", rounded(*own));
      if (worstOf(comparison) > halfTolerance)
        remark += text(". Where errors cannot build up, the models agree within ", floatTolerance);
    }
  } else if (worstOf(comparison) <= result.tolerance && isSeeded) {
    const Samples wide = largeNumbersFor(graph, other, samples);
    result.samples += wide.count;
    if (const Comparison onWide = co_await compare(graph, other, wide, request); worstOf(onWide) > result.tolerance) {
      comparison = onWide;
      remark = ". That is on numbers which need 64 bits; if yours do not, give your own samples";
    }
  }
  conclude(result, comparison, paired.source);
  result.message += remark;
  co_return result;
}

}  // namespace ferry
