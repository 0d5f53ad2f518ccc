#include "api/quantization.h"

#include <algorithm>
#include <set>

#include "api/pipeline.h"
#include "base/error.h"
#include "ops/binary.h"
#include "ops/normalization.h"
#include "passes/simplify.h"

namespace ferry {
namespace {

void compress(Model& model, QuantizeMode mode, const Target& target, const NodeFilter& staysFloat) {
  const DType stored = mode == QuantizeMode::Float16 ? DType::Float16 : DType::Int8;
  int64_t count = 0;
  for (const Signature& signature : model.signatures) {
    if (mode == QuantizeMode::Int4) count += compressInBlocks(*signature.graph, target, staysFloat);
    count += compressWeights(*signature.graph, stored, target, staysFloat);
  }
  if (count == 0)
    model.annotations.warnings.push_back(
        message(option("quantize"), " changed nothing: the model has no large float32 weights"));
}

QuantizationResult quantizeFully(Model& model, const Writer& writer, const Options& options, const FileSet* extras,
                                 const QuantizationRequest& request) {
  if (model.signatures.size() > 1)
    badUsage("calibration data fits one signature; choose it with ", option("signature"));
  const Signature& signature = model.signatures[0];
  if (!signature.states.empty())
    badUsage("a model with state needs ", option("state", "expose"), " or reset to be calibrated");
  const Samples samples = samplesFor(signature, options, extras, true);
  try {
    const QuantizationResult result = quantize(*signature.graph, samples, writer.strictest(), request);
    if (result.layers.empty())
      unsupported("no float node of this model can run in ", request.activations, " in this format");
    return result;
  } catch (const Error& error) {
    if (error.code != ErrorCode::InvalidModel) throw;
    badUsage("the model does not run on the calibration data: ", error.message);
  }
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
    // A layer that has taken in a norm's scale is no part of it, but the shift that it left behind is.
    return count > 0 && (node.is<Binary>() || count == std::ssize(node.origin));
  };
}

}  // namespace

QuantizationRequest quantizationRequest(const Model& model, const Options& options) {
  std::set<uint32_t> named;
  bool keepsNorms = false;
  for (const std::string& name : options.quantize.keepFloat) {
    const auto found = std::ranges::find(model.sourceNodes, name, &SourceNode::name);
    if (found != model.sourceNodes.end())
      named.insert(found - model.sourceNodes.begin());
    else if (name == "norms")
      keepsNorms = true;
    else
      badUsage(option("keepFloat"), ": the model has no node named ", name);
  }
  const NodeFilter isInNorm = partsOfNorms(model);
  const auto staysFloat = [=](const Node& node) {
    return (keepsNorms && isInNorm(node)) ||
           std::ranges::any_of(node.origin, [&](uint32_t id) { return named.contains(id); });
  };
  const DType activations = options.quantize.mode == QuantizeMode::Int8 ? DType::Int8 : DType::Int16;
  return {activations, staysFloat, isInNorm, options.quantize.mostError};
}

std::optional<QuantizationResult> quantize(Model& model, const Writer& writer, const Options& options,
                                           const FileSet* extras, const QuantizationRequest& request) {
  std::optional<QuantizationResult> result;
  const QuantizeMode mode = options.quantize.mode;
  if (options.quantize.needsCalibration())
    result = quantizeFully(model, writer, options, extras, request);
  else if (mode != QuantizeMode::None)
    compress(model, mode, writer.strictest(), request.staysFloat);

  const std::optional<DType> ioType = options.quantize.ioType;
  for (const Signature& signature : model.signatures) {
    if (ioType && !setInterfaceType(*signature.graph, *ioType) && !isFloat(*ioType))
      badUsage(option("ioType", text(*ioType)), " needs a model that is quantized at its inputs or outputs; add ",
               option("quantize", "int8"));
    for (size_t i = 0; ioType && !isFloat(*ioType) && i < signature.outputNames.size(); ++i)
      if (isFloat(signature.graph->outputs()[i]->dtype()))
        model.annotations.warnings.push_back(
            text("the output ", signature.outputNames[i], " stays float, as the node that makes it does"));
    simplify(*signature.graph);
  }
  return result;
}

}  // namespace ferry
