#include "api/verification.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "api/loading.h"
#include "api/problems.h"
#include "api/samples/wide.h"
#include "eval/comparison.h"
#include "ir/core_ops.h"
#include "ir/noise.h"
#include "passes/quantize/ends.h"
#include "passes/quantize/pixels.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

using Names = std::vector<std::string>;

constexpr double floatTolerance = 1e-3;
constexpr double halfTolerance = 1e-2;
constexpr double integerTolerance = 0.1;

// The dynamic axes that have one size in all samples.
std::map<std::string, int64_t> steadyAxes(const Graph& graph, const Samples& samples) {
  std::map<std::string, std::set<int64_t>> seen;
  for (size_t index = 0; index < samples.count; ++index)
    for (const auto& [input, tensor] : std::views::zip(graph.inputs(), samples.load(index)))
      for (int64_t axis = 0; input->type().isRanked() && axis < input->rank(); ++axis)
        if (input->dim(axis).isSymbol()) seen[input->dim(axis).name()].insert(tensor.shape()[axis]);
  std::map<std::string, int64_t> steady;
  for (const auto& [name, sizes] : seen)
    if (sizes.size() == 1) steady[name] = *sizes.begin();
  return steady;
}

// With the user's samples, a node that needs a fixed size may get it from them.
Model readAsItIs(OpenModel& opened, Options options, const FileSet* extras, std::string_view which) {
  chooseSignatures(opened.listed, options, false);
  Model model = importWithEnds(opened.listed, options);
  if (!model.problems.empty() && options.data) {
    const Signature& signature = model.signatures[0];
    options.import.dims.merge(steadyAxes(*signature.graph, samplesFor(signature, options, extras, false)));
    // The first import has cut the listing already.
    options.import.inputs.clear();
    options.import.outputs.clear();
    options.import.bypass.clear();
    model = importWithEnds(opened.listed, options);
  }
  if (!model.problems.empty()) throw refusalOf(model, opened.listed, text("the ", which, " model cannot be verified"));
  // Readers leave dead placeholder nodes, as for a list that is still empty, and the interpreter cannot run those.
  for (Graph* graph : withSubgraphs(*model.signatures[0].graph))
    for (Node* node : graph->nodes()) graph->eraseIfDead(node);
  return model;
}

// A file may leave an input's rank open where its ops need it. The user's samples settle it.
void settleRanks(const Listing& converted, const Names& inputs, const Samples& samples, ImportOptions& options) {
  for (const ListedEnd& input : converted.inputs) {
    const std::optional<Type>& declared = converted.tensors.at(input.tensor).declared;
    const auto place = std::ranges::find(inputs, input.name);
    if (declared && !declared->isRanked() && place != inputs.end())
      options.inputShapes[input.name] = Ints(samples.load(0)[place - inputs.begin()].rank(), -1);
  }
}

// Where each of the source's ends is among the converted model's: by name if they all have theirs, else by position.
Ints placesOf(const Names& source, const Names& converted, std::string_view kind) {
  if (source.size() != converted.size())
    fail(ErrorCode::Mismatch, "the source has the ", kind, " ", enumerate(source), ", and the converted model has ",
         enumerate(converted));
  Ints places;
  for (const std::string& name : source) places.push_back(std::ranges::find(converted, name) - converted.begin());
  return isPermutation(places) ? places : sequence(0, std::ssize(source));
}

// The converted model with its ends in the source's order.
void alignEnds(const Signature& source, Signature& converted) {
  Graph& graph = *converted.graph;
  graph.setOutputs(permuted(graph.outputs(), placesOf(source.outputNames, converted.outputNames, "outputs")));
  graph.reorderInputs(placesOf(source.inputNames, converted.inputNames, "inputs"));
}

// Ends of one element type are compared by their stored values. The others are compared as real numbers, which needs
// their scales, and so are inputs that `pixels` may have rescaled.
void makeEndsComparable(Graph& source, Graph& converted, const PixelScale& pixels) {
  for (size_t index = 0; index < source.inputs().size(); ++index) {
    if (source.inputs()[index]->dtype() == converted.inputs()[index]->dtype() && !pixels.isGiven()) continue;
    revealInputScale(source, index);
    revealInputScale(converted, index);
  }
  for (size_t index = 0; index < source.outputs().size(); ++index) {
    if (source.outputs()[index]->dtype() == converted.outputs()[index]->dtype()) continue;
    revealOutputScale(source, index);
    revealOutputScale(converted, index);
  }
  const auto takesPlainPixels = [](const Value* input) { return holdsPlainPixels(input->element()); };
  if (std::ranges::none_of(converted.inputs(), takesPlainPixels)) return;
  for (const ImageInput& image : imageInputsOf(converted, pixels))
    if (takesPlainPixels(converted.inputs()[image.index]) && !takesPlainPixels(source.inputs()[image.index]))
      takeScaledPixels(converted, image);
}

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

double toleranceFor(Graph& graph) {
  double tolerance = floatTolerance;
  for (const Graph* each : withSubgraphs(graph))
    for (const Node* node : each->nodes()) {
      const auto isHalf = [](const Value* value) { return isFloat(value->dtype()) && byteSize(value->dtype()) == 2; };
      if (touchesQuantized(*node)) return integerTolerance;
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
  const std::string figures = text(rounded(worst.error), ", and ", result.tolerance, " is allowed");
  if (result.matches)
    return text("the outputs match: the error is ", figures,
                ". This ran in our interpreter, which cannot see a fault in the device's runtime");
  std::string verdict = text("the output ", worst.tensor, " does not match: the error is ", figures);
  if (!result.firstMismatch) return verdict;
  const double error = result.firstMismatch->error;
  return text(verdict, ". The first node that diverges is ", result.firstMismatch->node,
              error > result.tolerance ? ", by " + rounded(error) : ", in the order of its axes");
}

Comparison compareOn(const Signature& source, const Graph& converted, const Samples& samples, Measure measure,
                     bool isSeeded) {
  try {
    return compare(*source.graph, converted, samples, measure);
  } catch (const Error& error) {
    if (error.code != ErrorCode::InvalidModel) throw;
    if (isSeeded)
      badUsage("the source model does not run on seeded inputs (", error.message, "); give real ones with ",
               option("data"));
    badUsage("the source model does not run on these inputs: ", error.message);
  }
}

// How the models differ on large numbers, if they do. Inputs that have changed their type cannot hold those.
std::optional<Comparison> mismatchOnLargeNumbers(Graph& source, const Graph& converted, const Samples& seeded,
                                                 Verification& result) {
  if (!std::ranges::equal(source.inputs(), converted.inputs(), {}, &Value::dtype, &Value::dtype)) return std::nullopt;
  const Samples wide = wideSamples(source, seeded.load(0));
  if (wide.count == 0) return std::nullopt;
  result.samples += wide.count;
  const Comparison comparison = compare(source, converted, wide, result.measure);
  return std::ranges::max(comparison.outputErrors) > result.tolerance ? std::optional(comparison) : std::nullopt;
}

}  // namespace

Verification verify(OpenModel source, OpenModel converted, Options options, const FileSet* extras) {
  if (options.import.state == StateHandling::Keep) options.import.state = StateHandling::Reset;
  Options plain;
  plain.data = options.data;
  plain.write.pixels = options.write.pixels;
  plain.import.state = StateHandling::Reset;
  if (converted.listed.signatures.size() > 1) plain.import.signature = options.import.signature;
  Model reference = readAsItIs(source, options, extras, "source");
  const Signature& signature = reference.signatures[0];
  const bool isSeeded = !options.data && !options.calibration;
  Samples samples = isSeeded ? Samples() : samplesFor(signature, options, extras, !options.data);
  if (!isSeeded) settleRanks(*converted.listed.signatures[0], signature.inputNames, samples, plain.import);
  Model candidate = readAsItIs(converted, plain, extras, "converted");
  Graph& other = *candidate.signatures[0].graph;
  alignEnds(signature, candidate.signatures[0]);
  makeEndsComparable(*signature.graph, other, options.write.pixels);

  const double usual = std::max(toleranceFor(*signature.graph), toleranceFor(other));
  Verification result{.measure = usual > floatTolerance ? Measure::L2 : Measure::Largest,
                      .tolerance = options.quantize.mostError.value_or(usual)};
  if (isSeeded) samples = seededSamples(*signature.graph, other);
  constexpr size_t mostCalibrationSamples = 4;
  if (!options.data) samples.count = std::min(samples.count, mostCalibrationSamples);
  result.samples = samples.count;

  Comparison comparison = compareOn(signature, other, samples, result.measure, isSeeded);
  std::optional<Comparison> narrowed;
  if (isSeeded && std::ranges::max(comparison.outputErrors) <= result.tolerance)
    narrowed = mismatchOnLargeNumbers(*signature.graph, other, samples, result);
  if (narrowed) comparison = *narrowed;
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
  result.matches = std::ranges::max(comparison.outputErrors) <= result.tolerance;
  result.message = verdictOf(result);
  if (narrowed) result.message += ". That is on numbers which need 64 bits; if yours do not, give your own samples";
  return result;
}

}  // namespace ferry
