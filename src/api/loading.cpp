#include "api/loading.h"

#include <algorithm>

#include "base/error.h"
#include "ops/binary.h"
#include "ops/unary.h"
#include "passes/interface.h"

namespace ferry {
namespace {

bool editsEnds(const Options& options) {
  const ImportOptions& import = options.import;
  return !import.inputShapes.empty() || !import.dims.empty() || !import.inputs.empty() || !import.outputs.empty() ||
         !import.bypass.empty() || !import.rename.empty() || !options.ioLayouts.empty() || options.normalize;
}

std::set<EndChange> changesOnImport(const Listing& listing, const Options& options) {
  const ImportOptions& import = options.import;
  const bool exposesState = import.state == StateHandling::Expose && !listing.states.empty();
  std::set<EndChange> changes;
  if (exposesState || !import.inputs.empty() || !import.outputs.empty() || !import.bypass.empty())
    changes.insert(EndChange::Meaning);
  if (!import.rename.empty()) changes.insert(EndChange::Names);
  if (!import.inputShapes.empty() || !import.dims.empty()) changes.insert(EndChange::Sizes);
  if (options.normalize) changes.insert(EndChange::Values);
  return changes;
}

// The layout that an input or output should change to, if any.
std::optional<Layout> newLayoutOf(const std::string& name, Value* value, const Options& options) {
  if (options.ioLayouts.empty()) return std::nullopt;
  const std::optional<Layout> now = imageLayoutOf(value);
  const auto named = options.ioLayouts.find(name);
  const auto wanted = named != options.ioLayouts.end() ? named : options.ioLayouts.find("");
  if (wanted == options.ioLayouts.end() || now == wanted->second || (!now && wanted != named)) return std::nullopt;
  if (value->rank() != 4)
    badUsage(option("ioLayout"), " needs four axes, and ", name, " has the shape ", value->shape());
  return wanted->second;
}

// Says whether any input or output changed.
bool applyIoLayouts(Signature& signature, const Options& options) {
  for (const auto& [name, layout] : options.ioLayouts)
    if (!name.empty() &&
        std::ranges::count(signature.inputNames, name) + std::ranges::count(signature.outputNames, name) == 0)
      badUsage(option("ioLayout"), ": the model has no input or output named ", name);
  Graph& graph = *signature.graph;
  bool hasChanged = false;
  for (size_t i = 0; i < signature.outputNames.size(); ++i)
    if (const auto layout = newLayoutOf(signature.outputNames[i], graph.outputs()[i], options)) {
      setOutputLayout(graph, i, *layout);
      hasChanged = true;
    }
  for (size_t i = 0; i < signature.inputNames.size(); ++i)
    if (const auto layout = newLayoutOf(signature.inputNames[i], graph.inputs()[i], options)) {
      setInputLayout(graph, i, *layout);
      hasChanged = true;
    }
  return hasChanged;
}

void normalizeImages(Signature& signature, const PixelScale& pixels) {
  Graph& graph = *signature.graph;
  bool isApplied = false;
  for (size_t i = 0; i < signature.inputNames.size(); ++i) {
    Value* input = graph.inputs()[i];
    const std::optional<Layout> layout = imageLayoutOf(input);
    if (!layout || !isFloat(input->dtype())) continue;
    const int64_t axis = channelAxis(*layout, input->rank());
    const auto [mean, deviation] = pixels.forChannels(input->dim(axis).value());
    normalizeInput(graph, i, axis, mean, deviation);
    isApplied = true;
  }
  if (!isApplied) badUsage(option("normalize"), " needs a float image input, and the model has none");
}

// To such a model, a NaN stands for a missing value.
bool testsForNan(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) {
    const bool compares = node->op() == Binary{Binary::Equal} || node->op() == Binary{Binary::NotEqual};
    return node->op() == Unary{Unary::IsNan} || (compares && node->input(0) == node->input(1));
  });
}

}  // namespace

void chooseSignatures(ListedModel& listed, const Options& options, bool keepsSeveral) {
  auto& signatures = listed.signatures;
  const std::string& asked = options.import.signature;
  if (asked.empty() && (signatures.size() == 1 || (keepsSeveral && !editsEnds(options)))) return;
  std::vector<std::string> keys;
  for (const auto& signature : signatures) keys.push_back(signature->name);
  const auto chosen = std::ranges::find(keys, asked.empty() ? "serving_default" : asked);
  if (chosen == keys.end())
    badUsage(asked.empty() ? "the model has several signatures" : "the model has no signature named ", asked,
             "; choose with ", option("signature"), " from ", enumerate(keys));
  const std::shared_ptr<Listing> kept = signatures[chosen - keys.begin()];
  if (asked.empty())
    listed.annotations.warnings.push_back(
        text("of the signatures ", enumerate(keys), ", only ", kept->name, " is converted"));
  if (kept != signatures[0]) listed.annotations.endChanges.insert(EndChange::Meaning);
  signatures = {kept};
}

Model importWithEnds(ListedModel& listed, const Options& options) {
  listed.annotations.endChanges.merge(changesOnImport(*listed.signatures[0], options));
  Model model = importModel(listed, options.import);
  if (!model.problems.empty()) return model;
  if (options.normalize) normalizeImages(model.signatures[0], *options.normalize);
  if (applyIoLayouts(model.signatures[0], options)) model.annotations.endChanges.insert(EndChange::Layout);
  return model;
}

void narrowInputs(Model& model) {
  for (Signature& signature : model.signatures)
    for (size_t i = 0; i < signature.inputNames.size(); ++i) {
      if (signature.graph->inputs()[i]->element() != DType::Int64) continue;
      narrowInput(*signature.graph, i);
      model.annotations.warnings.emplace_back(
          text("the input ", signature.inputNames[i], " is now int32, since this device has no int64"));
    }
}

Samples samplesFor(const Signature& signature, const Options& options, const FileSet* extras, bool isCalibration) {
  ensure(extras != nullptr, "the host gave no files for the samples");
  const bool refusesNan = isCalibration && !testsForNan(*signature.graph);
  std::vector<ModelInput> inputs;
  for (const std::string& name : signature.inputNames) {
    Value* input = signature.graph->inputs()[inputs.size()];
    inputs.push_back({name, input->type(), imageLayoutOf(input), refusesNan});
  }
  return openSamples(*extras, (isCalibration ? options.calibration : options.data).value_or(""), inputs,
                     options.write.pixels, isCalibration);
}

std::vector<Graph*> graphsOf(const Model& model) {
  std::vector<Graph*> graphs;
  for (const Signature& signature : model.signatures) graphs.push_back(signature.graph.get());
  return graphs;
}

}  // namespace ferry
