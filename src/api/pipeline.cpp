#include "api/pipeline.h"

#include <algorithm>
#include <array>

#include "api/growth.h"
#include "api/loading.h"
#include "api/metadata.h"
#include "api/problems.h"
#include "api/quantization.h"
#include "base/trace.h"
#include "formats/kit/writer.h"
#include "ops/random.h"
#include "ops/text/text_form.h"
#include "passes/block_weights.h"
#include "passes/copies.h"
#include "passes/dynamic_range.h"
#include "passes/layout/layout.h"
#include "passes/outputs.h"
#include "passes/quantized_ops.h"
#include "passes/simplify.h"

namespace ferry {
namespace {

// Runs a pass on the graph of each signature.
void each(Model& model, std::string_view name, const std::function<void(Graph&)>& pass) {
  for (const Signature& signature : model.signatures) {
    trace("== ", name);
    pass(*signature.graph);
    if (isTracing()) trace(printGraph(*signature.graph));
  }
}

void checkState(Model& model, const Writer& writer) {
  for (const Signature& signature : model.signatures) {
    std::vector<std::string> states;
    for (const State& state : signature.states) states.push_back(state.name);
    if (states.empty() || writer.keepsState()) continue;
    model.problems.push_back(
        {.reason = message("it keeps state between runs (", enumerate(states, 3), "), which ", writer.runtimeName(),
                           " cannot. Add ", option("state", "expose"), " to pass it in and out, or ",
                           option("state", "reset"), " to start afresh at each run",
                           writer.tables().runtimes().back()->wayOut())});
  }
}

Arithmetic arithmeticOf(const Model& model) {
  Arithmetic found;
  for (const Signature& signature : model.signatures) found.add(*signature.graph);
  return found;
}

// See rewrite/lower/random.cpp.
void warnOfRepeatedNoise(Model& model, const Writer& writer) {
  std::vector<Problem> repeating;
  for (const Signature& signature : model.signatures)
    for (const Graph* graph : withSubgraphs(*signature.graph))
      for (const Node* node : graph->nodes()) {
        const Verdict refusal = node->is<RandomUniform>() ? writer.verdictOn(*node) : std::nullopt;
        if (refusal && refusal->limit == Limit::Op && refusal->severity == Severity::Required)
          repeating.push_back({node->origin, text(writer.runtimeName(),
                                                  " has no random numbers, so these are drawn "
                                                  "from the inputs, and are the same whenever those are")});
      }
  for (const ProblemGroup& group : groupProblems(repeating, model))
    model.annotations.warnings.push_back(describe(group));
}

void suggestApp(Annotations& annotations, const Format& format) {
  if (annotations.endChanges.contains(EndChange::Meaning)) return;
  for (const Profile& profile : format.profiles)
    if (profile.isOwnExport && profile.isOwnExport(annotations))
      annotations.warnings.push_back(message("this model was exported for ", profile.device,
                                             ", which misreads a plain ", format.title, " file; to use it there, add ",
                                             option("target", text(profile.name))));
}

std::vector<Graph*> graphsWithSeparateOutputs(Graph& graph, const Writer& writer) {
  if (writer.separateOutputs() == SeparateOutputs::OfEveryGraph) return withSubgraphs(graph);
  return writer.separateOutputs() == SeparateOutputs::OfModel ? std::vector{&graph} : std::vector<Graph*>();
}

void simulate(Model& model, const Writer& writer, const Options& options) {
  bool hasRounding = false;
  each(model, "simulate", [&](Graph& graph) { hasRounding |= simulateWideQuantized(graph); });
  if (hasRounding && options.quantize.mode == QuantizeMode::None)
    model.annotations.warnings.push_back(
        message(writer.runtimeName(), " has no 16-bit quantized tensors, so floats are rounded as they would be; ",
                option("dequantize"), " leaves the rounding out, which is faster"));
}

}  // namespace

Task<Converted> runPasses(OpenModel& source, const Format& format, const Options& options, const FileSet* extras) {
  ListedModel& listed = source.listed;
  const std::unique_ptr<Writer> writer = format.writer(options.write, listed.annotations);
  const Target& target = *writer;
  chooseSignatures(listed, options, writer->keepsSeveralSignatures());
  Converted converted{importWithEnds(listed, options)};
  Model& model = converted.model;
  const auto report = [&](const std::vector<Problem>& problems) { model.problems = joined(model.problems, problems); };

  const std::vector<Element> importedElements = elementsOfEnds(model);
  checkState(model, *writer);
  if (options.profile.empty()) suggestApp(model.annotations, format);
  if (options.write.profile.narrowsInputs) narrowInputs(model);
  mergeCopies(graphsOf(model));
  each(model, "simplify", [&](Graph& graph) {
    simplify(graph);
    if (raiseDynamicRange(graph)) {
      simplify(graph);
      // Each layer has rounded its weights anew, shared or not.
      mergeCopies(std::array{&graph}, /*coversComputed=*/true);
    }
    const bool changed =
        options.dequantize ? dequantize(graph) : model.annotations.simulatesQuantization && raiseQuantizedOps(graph);
    if (changed) simplify(graph);
    writer->nonFiniteSites.find(graph);
  });
  warnOfRepeatedNoise(model, *writer);
  const Growth growth(model, source.bytes);

  // Even a model that could not be read whole is legalised, so that one message has all of its problems.
  const auto fit = [&] {
    writer->prepare(model);
    const Arithmetic before = arithmeticOf(model);
    if (!writer->holdsWideQuantized()) simulate(model, *writer, options);
    each(model, "legalise", [&](Graph& graph) { report(legalise(graph, target, options.narrowing)); });
    if (!model.problems.empty()) return false;
    if (!target.fusesQuantization())
      for (const uint32_t source : turnedToFloats(before, arithmeticOf(model)))
        if (!std::ranges::contains(converted.dequantized, source)) converted.dequantized.push_back(source);
    each(model, "simplify", [&](Graph& graph) { simplify(graph, &target); });
    each(model, "layout", [&](Graph& graph) { minimiseTransposes(graph, target); });
    each(model, "fuse", [&](Graph& graph) { fuse(graph, target); });
    // Layout adds nodes, and folding gives others constants that they may not take.
    each(model, "legalise", [&](Graph& graph) { report(legalise(graph, target, options.narrowing)); });
    return model.problems.empty();
  };

  // The quantizer works on the ops that the target will run, and leaves nodes that need fitting in turn.
  if (options.quantize.mode != QuantizeMode::None || options.quantize.ioType) {
    const QuantizationRequest request = quantizationRequest(model, options);
    if (!fit()) co_return converted;
    converted.quantization = co_await quantize(model, target, options, extras, request);
    each(model, "simplify", [&](Graph& graph) { simplify(graph); });
  }
  each(model, "keep blocks compact", [&](Graph& graph) { keepBlocksCompact(graph, target); });
  if (!fit() || (growth.curb(model, target, options) && !fit())) co_return converted;

  each(model, "separate outputs", [&](Graph& graph) {
    for (Graph* part : graphsWithSeparateOutputs(graph, *writer)) report(separateOutputs(*part, target));
  });
  if (!model.problems.empty()) co_return converted;

  // Only the spellings show which dynamic sizes the file needs as tensors, so their nodes are legalised as they appear.
  trace("== spell");
  std::vector<Problem> offDevice;
  const kit::Program program = writer->spellModel(model, [&](Node& node) { return legalise(node, target); }, offDevice);
  if (!model.problems.empty()) co_return converted;
  for (const ProblemGroup& group : groupProblems(offDevice, model))
    model.annotations.warnings.push_back(describe(group));

  carryMetadata(model, importedElements, *writer, options.write.pixels);
  converted.written = writer->serialise(program, model);
  if (format.bundle) format.bundle(converted.written, model);
  if (const std::optional<Message> reason = growth.explain(model, target, converted.written, options))
    model.annotations.warnings.push_back(*reason);
  if (const std::optional<Message> reason =
          options.quantize.mode == QuantizeMode::None ? std::nullopt : writer->slownessOf(program))
    model.annotations.warnings.push_back(*reason);
  co_return converted;
}

}  // namespace ferry
