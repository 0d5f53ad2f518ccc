#include "api/quantization.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "api/loading.h"
#include "base/error.h"
#include "formats/kit/runtime.h"
#include "ops/binary.h"
#include "ops/normalization.h"
#include "passes/quantize/compress.h"
#include "passes/quantize/ends.h"
#include "passes/quantize/pixels.h"

namespace ferry {
namespace {

void compress(Model& model, const QuantizeOptions& options, const Target& target, const NodeFilter& staysFloat) {
  CompressionRequest request{CompressionRequest::Float16, staysFloat};
  if (options.mode == QuantizeMode::Weights) request.form = CompressionRequest::Int8;
  if (options.mode == QuantizeMode::Dynamic) request.form = CompressionRequest::Dynamic;
  if (options.mode == QuantizeMode::Int4) request.form = CompressionRequest::Int4;
  request.blockSize = options.blockSize.value_or(request.blockSize);
  if (compressWeights(graphsOf(model), target, request) == 0)
    model.annotations.warnings.push_back(message(
        option("quantize"), " changed nothing: the model has no large float32 weights that this format can shrink"));
}

// The inputs that are to take raw pixels.
std::vector<ImageInput> pixelInputsOf(const Graph& graph, const Options& options) {
  const std::optional<DType> ioType = options.quantize.ioType;
  if (!ioType || isFloat(*ioType)) return {};
  return imageInputsOf(graph, options.write.pixels);
}

void applyIoType(const Signature& signature, const Options& options, std::vector<Message>& warnings) {
  Graph& graph = *signature.graph;
  const DType ioType = *options.quantize.ioType;
  if (!isFloat(ioType) && options.write.profile.roundsWithinLayers)
    badUsage(option("ioType", text(ioType)), " does not suit this format, whose integer layers take and give floats");
  if (!isFloat(ioType) && !hasQuantizedEnd(graph))
    badUsage(option("ioType", text(ioType)), " needs a model that is quantized at its inputs or outputs; add ",
             option("quantize", "int8"));
  for (const ImageInput& image : pixelInputsOf(graph, options)) takePixels(graph, image, ioType);
  setInterfaceType(graph, ioType);
  if (isFloat(ioType)) return;
  for (const auto& [name, input] : std::views::zip(signature.inputNames, graph.inputs()))
    if (isFloat(input->dtype())) warnings.emplace_back(text("the input ", name, " stays float, as its users do"));
  for (const auto& [name, output] : std::views::zip(signature.outputNames, graph.outputs()))
    if (isFloat(output->dtype()))
      warnings.emplace_back(text("the output ", name, " stays float, as the node that makes it does"));
}

[[noreturn]] void refuseAllFloat(DType activations, const kit::Runtime& runtime) {
  Message reason = message(runtime.name, " can run no float node of this model in ", activations);
  if (!runtime.lenientProfile.empty())
    append(reason, message("; ", option("target", text(runtime.lenientProfile)), " quantizes it all the same"));
  unsupported(reason);
}

Task<QuantizationResult> quantizeFully(Model& model, const Target& target, const Options& options,
                                       const FileSet* extras, QuantizationRequest request) {
  if (model.signatures.size() > 1)
    badUsage("calibration data fits one signature; choose it with ", option("signature"));
  const Signature& signature = model.signatures[0];
  if (!signature.states.empty())
    badUsage("a model with state needs ", option("state", "expose"), " or reset to be calibrated");
  const Samples samples = options.calibration ? samplesFor(signature, options, extras, true) : Samples();
  if (options.verify && options.data) samplesFor(signature, options, extras, false);  // to refuse bad ones now
  for (const ImageInput& image : pixelInputsOf(*signature.graph, options))
    request.inputRanges[image.index] = rangeOfPixels(image.scale);
  try {
    QuantizationResult result;
    if (options.calibration)
      result = co_await quantize(*signature.graph, samples, target, request);
    else
      result = rehearseQuantization(*signature.graph, target, request);
    if (result.layers.empty()) refuseAllFloat(request.activations, *options.write.profile.runtimes.back());
    co_return result;
  } catch (const Error& error) {
    if (error.code != ErrorCode::InvalidModel) throw;
    badUsage("the model does not run on the calibration data: ", error.message);
  }
}

// In a pattern, * stands for any characters and ? for one.
bool matches(std::string_view pattern, std::string_view name) {
  std::vector<bool> fitsPrefix(name.size() + 1);  // whether the pattern so far fits that many characters
  fitsPrefix[0] = true;
  for (const char wanted : pattern) {
    if (wanted == '*') {
      std::fill(std::ranges::find(fitsPrefix, true), fitsPrefix.end(), true);
      continue;
    }
    for (size_t size = name.size(); size > 0; --size)
      fitsPrefix[size] = fitsPrefix[size - 1] && (wanted == '?' || wanted == name[size - 1]);
    fitsPrefix[0] = false;
  }
  return fitsPrefix.back();
}

// The source's nodes of that name, or else those that fit it as a pattern.
std::vector<uint32_t> nodesCalled(const std::string& name, const Model& model) {
  const bool isExact = std::ranges::contains(model.sourceNodes, name, &SourceNode::name);
  std::vector<uint32_t> found;
  for (uint32_t id = 0; id < model.sourceNodes.size(); ++id)
    if (isExact ? model.sourceNodes[id].name == name : matches(name, model.sourceNodes[id].name)) found.push_back(id);
  return found;
}

NodeFilter partsOfNorms(const Model& model) {
  const auto isNorm = [](const Node* node) { return node && node->is<Normalize>(); };
  std::set<uint32_t> sources;
  for (const Signature& signature : model.signatures)
    for (const Node* node : signature.graph->nodes())
      if (isNorm(node) ||
          (node->op() == Binary{Binary::Add} && std::ranges::any_of(node->output()->uses(), isNorm, &Use::node)))
        sources.insert(node->origin.begin(), node->origin.end());
  return [sources](const Node& node) {
    const auto count = std::ranges::count_if(node.origin, [&](uint32_t id) { return sources.contains(id); });
    // A layer into which a norm's scale was folded has other sources too, and does not count. The Add that remains
    // of the norm's shift does.
    return count > 0 && (node.is<Binary>() || count == std::ssize(node.origin));
  };
}

}  // namespace

QuantizationRequest quantizationRequest(const Model& model, const Options& options) {
  std::set<uint32_t> named;
  bool keepsNorms = false;
  for (const std::string& name : options.quantize.keepFloat) {
    const std::vector<uint32_t> found = nodesCalled(name, model);
    named.insert_range(found);
    if (found.empty() && name != "norms") badUsage(option("keepFloat"), ": the model has no node named ", name);
    keepsNorms |= found.empty();
  }
  const NodeFilter isInNorm = partsOfNorms(model);
  const auto staysFloat = [=](const Node& node) {
    return (keepsNorms && isInNorm(node)) ||
           std::ranges::any_of(node.origin, [&](uint32_t id) { return named.contains(id); });
  };
  const DType activations = options.quantize.mode == QuantizeMode::Int8 ? DType::Int8 : DType::Int16;
  const bool wantsIntegers = options.write.profile.wantsIntegers;
  const bool hasIntegerEnds = options.quantize.ioType && byteSize(*options.quantize.ioType) == 1;
  return {.activations = activations,
          .roundsWithinLayers = options.write.profile.roundsWithinLayers,
          .staysFloat = staysFloat,
          .isInNorm = isInNorm,
          .mostError = options.quantize.mostError,
          .wantsIntegers = wantsIntegers,
          .decodesInFloats = activations == DType::Int8 && !wantsIntegers && !hasIntegerEnds};
}

Task<std::optional<QuantizationResult>> quantize(Model& model, const Target& target, const Options& options,
                                                 const FileSet* extras, const QuantizationRequest& request) {
  std::optional<QuantizationResult> result;
  const QuantizeMode mode = options.quantize.mode;
  if (options.quantize.needsCalibration())
    result = co_await quantizeFully(model, target, options, extras, request);
  else if (mode != QuantizeMode::None)
    compress(model, options.quantize, target, request.staysFloat);

  for (const Signature& signature : model.signatures) {
    if (options.quantize.ioType) applyIoType(signature, options, model.annotations.warnings);
  }
  co_return result;
}

}  // namespace ferry
