#include "api/pairing.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "api/dialogue.h"
#include "api/loading.h"
#include "api/problems.h"
#include "api/untyped_ends.h"
#include "formats/chat/interface.h"
#include "ir/core_ops.h"
#include "passes/quantize/ends.h"
#include "passes/quantize/pixels.h"

namespace ferry {
namespace {

using Names = std::vector<std::string>;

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

bool hasPrefillAndDecode(const ListedModel& listed) {
  const auto isPrefill = [](const auto& listing) { return listing->name.starts_with(chat::fixed::prefill); };
  return std::ranges::contains(listed.signatures, chat::fixed::decode, &Listing::name) &&
         std::ranges::any_of(listed.signatures, isPrefill);
}

// With the user's samples, a node that needs a fixed size may get it from them.
Model readAsItIs(OpenModel& opened, Options options, const FileSet* extras, std::string_view which) {
  chooseSignatures(opened.listed, options, /*keepsSeveral=*/!options.data && hasPrefillAndDecode(opened.listed));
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
  for (const Signature& signature : model.signatures)
    for (Graph* graph : withSubgraphs(*signature.graph))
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

}  // namespace

Pairing pairModels(OpenModel& source, OpenModel& converted, Options options, const FileSet* extras) {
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
  const bool isUntyped = converted.format->hasUntypedEnds;
  if (isUntyped) plain.import.inputShapes = shapesWithBatch(signature, *converted.listed.signatures[0]);
  Model candidate = readAsItIs(converted, plain, extras, "converted");
  if (isSeeded && holdsDialogue(reference) && holdsDialogue(candidate))
    return {.source = std::move(reference), .converted = std::move(candidate), .isDialogue = true};
  if (reference.signatures.size() > 1 || candidate.signatures.size() > 1)
    badUsage("the model has several signatures; choose with ", option("signature"));
  Signature& other = candidate.signatures[0];
  alignEnds(signature, other);
  if (isUntyped) takeTypesOfEnds(signature, other, /*areReal=*/options.quantize.ioType.has_value());
  makeEndsComparable(*signature.graph, *other.graph, options.write.pixels);
  return {std::move(reference), std::move(candidate), std::move(samples)};
}

}  // namespace ferry
