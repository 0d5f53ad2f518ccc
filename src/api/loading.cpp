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

using Layouts = std::map<std::string, Layout>;

// The layouts that the options ask for, by the ends' new names. A renamed end may also go by its old one.
Layouts layoutsFor(const Signature& signature, const Options& options) {
  const std::vector<std::string> ends = joined(signature.inputNames, signature.outputNames);
  Layouts layouts;
  for (const auto& [name, layout] : options.ioLayouts) {
    if (name.empty() || std::ranges::contains(ends, name))
      layouts[name] = layout;
    else if (const auto renamed = options.import.rename.find(name); renamed != options.import.rename.end())
      layouts[renamed->second] = layout;
    else
      badUsage(option("ioLayout"), ": the model has no input or output named ", name, "; it has ", enumerate(ends));
  }
  return layouts;
}

// The layout that an input or output should change to, if any.
std::optional<Layout> newLayoutOf(const std::string& name, Value* value, const Layouts& layouts) {
  if (layouts.empty()) return std::nullopt;
  const std::optional<Layout> now = imageLayoutOf(value);
  const auto named = layouts.find(name);
  const auto wanted = named != layouts.end() ? named : layouts.find("");
  if (wanted == layouts.end() || now == wanted->second || (!now && wanted != named)) return std::nullopt;
  if (value->rank() != 4)
    badUsage(option("ioLayout"), " needs four axes, and ", name, " has the shape ", value->shape());
  return wanted->second;
}

// Says whether any input or output changed.
bool applyIoLayouts(Signature& signature, const Options& options) {
  const Layouts layouts = layoutsFor(signature, options);
  Graph& graph = *signature.graph;
  bool hasChanged = false;
  for (size_t i = 0; i < signature.outputNames.size(); ++i)
    if (const auto layout = newLayoutOf(signature.outputNames[i], graph.outputs()[i], layouts)) {
      setOutputLayout(graph, i, *layout);
      hasChanged = true;
    }
  for (size_t i = 0; i < signature.inputNames.size(); ++i)
    if (const auto layout = newLayoutOf(signature.inputNames[i], graph.inputs()[i], layouts)) {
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

void narrowEnds(Model& model) {
  bool hasChanged = false;
  for (const Signature& signature : model.signatures) {
    Graph& graph = *signature.graph;
    for (size_t i = 0; i < signature.inputNames.size(); ++i)
      if (graph.inputs()[i]->element() == DType::Int64) {
        narrowInput(graph, i);
        hasChanged = true;
      }
    for (size_t i = 0; i < signature.outputNames.size(); ++i)
      if (graph.outputs()[i]->element() == DType::Int64) {
        narrowOutput(graph, i);
        hasChanged = true;
      }
  }
  if (hasChanged)
    model.annotations.endChanges.insert(EndChange::Values);
  else
    model.annotations.warnings.push_back(
        message(option("ioType", "int32"), " changed nothing: the model has no int64 input or output"));
}

// An app's conventions settle what these options would change.
std::optional<WayOut> optionAgainstApp(const Options& options) {
  if (!options.ioLayouts.empty()) return option("ioLayout");
  if (options.normalize) return option("normalize");
  if (options.labels) return option("labels");
  if (options.quantize.ioType == DType::UInt8) return option("ioType", "uint8");
  return std::nullopt;
}

void adaptToApp(Model& model, const Options& options) {
  try {
    if (const std::optional<WayOut> unwanted = optionAgainstApp(options))
      unsupported(option("target", options.profile), " sets the inputs, outputs and labels as the app expects them; ",
                  "leave out ", *unwanted);
    options.write.profile.adapt(model);
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    model.problems.push_back({.reason = error.message});
  }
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
  if (options.narrowsEnds) narrowEnds(model);
  if (options.write.profile.adapt) adaptToApp(model, options);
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
