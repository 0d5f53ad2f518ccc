// The report of a conversion, and that of a verification.
#include <map>

#include "api/descriptions.h"
#include "api/descriptions/parts.h"
#include "ir/core_ops.h"
#include "ops/shaping.h"

namespace ferry {
namespace {

Json describeEnds(const std::vector<std::string>& names, const Values& values, const std::vector<WrittenEnd>& written) {
  Json ends = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    ends.push_back(describeTensor(names[i], written.empty() ? values[i]->type() : written[i].type));
    if (!written.empty()) ends.back()["heldAs"] = written[i].heldAs;
  }
  return ends;
}

Json describe(const SampleFiles& files, size_t samples) {
  Json json;
  json["samples"] = samples;
  json["files"] = files.used;
  json["skippedFiles"] = files.skipped;
  return json;
}

Json describe(const Fidelity::Output& output, const std::string& name, const Model& model) {
  Json json;
  json["name"] = name;
  json["error"] = output.error;
  if (!output.worstPart.empty()) json["worstPart"] = model.sourceNodes[output.worstPart.back()].name;
  json["cosine"] = output.cosine;
  if (output.top1) json["top1"] = *output.top1;
  return json;
}

Json describe(const QuantizationResult& result, const Model& model) {
  Json json = describe(result.files, result.samples);
  for (size_t i = 0; i < result.outputs.size(); ++i)
    json["outputs"].push_back(describe(result.outputs[i], model.signatures[0].outputNames[i], model));
  json["error"] = result.error;
  json["layers"] = json["floatNodes"] = Json::array();
  for (const QuantizationResult::Layer& layer : result.layers) {
    Json entry;
    entry["node"] = layer.origin.empty() ? "" : model.sourceNodes[layer.origin[0]].name;
    entry["error"] = layer.error;
    json["layers"].push_back(std::move(entry));
  }
  for (const uint32_t source : result.floatNodes) json["floatNodes"].push_back(model.sourceNodes[source].name);
  return json;
}

Json describe(const Verification::Difference& difference, const char* label) {
  Json json;
  json[label] = difference.tensor;
  if (!difference.node.empty()) json["node"] = difference.node;
  json["error"] = difference.error;
  return json;
}

Json describe(const Verification& verification) {
  Json json = describe(verification.files, verification.samples);
  json["matches"] = verification.matches;
  json["measure"] = verification.measure == Measure::L2 ? "l2" : "largest";
  json["tolerance"] = verification.tolerance;
  json["message"] = verification.message;
  if (const auto& top = verification.topTokens) {
    json["topTokens"]["same"] = top->same;
    json["topTokens"]["steps"] = top->steps;
  }
  json["outputs"] = json["tensors"] = Json::array();
  for (const auto& output : verification.outputs) json["outputs"].push_back(describe(output, "name"));
  for (const auto& tensor : verification.tensors) json["tensors"].push_back(describe(tensor, "name"));
  json["firstMismatch"] = verification.firstMismatch ? describe(*verification.firstMismatch, "tensor") : Json();
  return json;
}

int64_t countNodes(const Model& model, const OpKind& kind) {
  int64_t count = 0;
  for (const Signature& signature : model.signatures)
    for (const Graph* graph : withSubgraphs(*signature.graph))
      for (const Node* node : graph->nodes()) count += &node->op().kind() == &kind ? 1 : 0;
  return count;
}

}  // namespace

std::string describeConversion(const OpenModel& source, const Format& format, const Model& model,
                               const Written& written, const Findings& findings) {
  Json report;
  report["from"] = source.format->name;
  report["to"] = format.name;
  for (const Signature& signature : model.signatures) {
    Json entry;
    entry["key"] = signature.key;
    entry["inputs"] = describeEnds(signature.inputNames, signature.graph->inputs(), written.inputs);
    entry["outputs"] = describeEnds(signature.outputNames, signature.graph->outputs(), written.outputs);
    report["signatures"].push_back(std::move(entry));
  }
  for (const char* ends : {"inputs", "outputs"}) report[ends] = Json(report["signatures"][0][ends]);
  report["sourceOps"] = countOps(listingsOf(source.listed));
  report["transposes"] = countNodes(model, kindOf<Transpose>);
  report["opaqueOps"] = countNodes(model, kindOf<Opaque>);
  report["sourceBytes"] = source.bytes;

  std::map<std::string, int64_t> counts;
  Json& origins = report["origins"] = Json::object();
  for (const WrittenOp& op : written.ops) {
    ++counts[op.op];
    Json& names = origins[op.name] = Json::array();
    for (const uint32_t id : op.origin) names.push_back(model.sourceNodes[id].name);
  }
  report["ops"] = counts;

  report["warnings"] = model.annotations.warnings;
  for (const Message& warning : written.warnings) report["warnings"].push_back(warning);
  report["hints"] = findings.hints;
  if (!written.registration.empty()) report["registration"] = written.registration;
  if (!written.oldestRuntime.empty()) report["oldestRuntime"] = written.oldestRuntime;
  uint64_t bytes = 0;
  for (const NamedFile& file : written.files) {
    report["files"].push_back(describeFile("name", file));
    bytes += file.content->size();
  }
  report["bytes"] = bytes;
  report["dequantized"] = Json::array();
  for (const uint32_t source : findings.dequantized) report["dequantized"].push_back(model.sourceNodes[source].name);
  if (findings.quantization) report["quantization"] = describe(*findings.quantization, model);
  if (findings.verification) report["verification"] = describe(*findings.verification);
  return dump(report);
}

std::string describeVerification(const Verification& verification) { return dump(describe(verification)); }

}  // namespace ferry
