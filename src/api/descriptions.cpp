#include "api/descriptions.h"

#include <algorithm>
#include <set>

#include "api/api.h"
#include "api/contents.h"
#include "api/json.h"
#include "api/problems.h"
#include "api/tables.h"
#include "formats/import/schedule.h"
#include "ir/core_ops.h"
#include "ops/shaping.h"

namespace ferry {
namespace {

Json describe(const Dim& dim) {
  if (dim.isStatic()) return dim.value();
  const std::string formula = text(dim);
  return formula.contains('?') ? Json() : Json(formula);
}

Json describe(const std::string& name, const std::optional<Type>& type) {
  Json tensor;
  tensor["name"] = name;
  tensor["type"] = type ? Json(nameOf(type->dtype())) : Json();
  Json& shape = tensor["shape"];
  if (!type) return tensor;
  if (type->isRanked()) {
    shape = Json::array();
    for (const Dim& dim : type->shape()) shape.push_back(describe(dim));
  }
  if (const auto& parameters = type->element.quantization) {
    Json& quantization = tensor["quantization"];
    quantization["scales"] = parameters->scales;
    quantization["zeroPoints"] = parameters->zeroPoints;
    if (parameters->isPerAxis()) quantization["axis"] = parameters->axis;
  }
  return tensor;
}

Json describeEnds(const std::vector<std::string>& names, const Values& values,
                  const std::vector<WrittenEnd>& written = {}) {
  Json ends = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    ends.push_back(describe(names[i], written.empty() ? values[i]->type() : written[i].type));
    if (!written.empty()) ends.back()["heldAs"] = written[i].heldAs;
  }
  return ends;
}

std::optional<Type> typeOf(const ListedTensor& tensor) {
  if (tensor.constant && !tensor.inferred) return tensor.constant->type();
  return tensor.inferred ? tensor.inferred : tensor.declared;
}

// With the file's own element type, where the reader computes in another.
Json describe(const std::string& name, const ListedTensor& tensor) {
  const bool isDequantized = !tensor.storedType.empty() && tensor.declared && tensor.declared->element.isQuantized();
  std::optional<Type> type = isDequantized ? tensor.declared : typeOf(tensor);
  if (tensor.storedType.starts_with("complex") && type && isFloat(type->dtype()) && type->isRanked() &&
      type->rank() > 0)
    type = type->withShape(part(type->shape(), 0, type->rank() - 1));
  Json json = describe(name, type);
  if (!tensor.storedType.empty()) json["type"] = tensor.storedType;
  return json;
}

Json describeValue(const ListedTensor& tensor, const std::vector<std::string>& summarized) {
  constexpr int64_t mostAlwaysShown = 16;
  constexpr int64_t mostShown = 64;
  const std::optional<Constant>& constant = tensor.constant ? tensor.constant : tensor.folded;
  Json value = describe(tensor.name, tensor);
  value["constant"] = constant.has_value();
  value["producer"] = nullptr;
  value["users"] = Json::array();
  if (!constant) return value;
  const bool isAskedFor = std::ranges::contains(summarized, tensor.name);
  try {
    if (isAskedFor || constant->count() <= mostAlwaysShown) value["elements"] = firstElementsOf(*constant, mostShown);
    if (isAskedFor) value["distribution"] = distributionOf(*constant);
  } catch (const Error& error) {
    if (isAskedFor || !error.blamesModel()) throw;  // damaged weights do not hide the graph
  }
  return value;
}

Json describeEnds(const Listing& listing, const std::vector<ListedEnd>& listed) {
  Json ends = Json::array();
  for (const ListedEnd& end : listed) ends.push_back(describe(end.name, listing.tensors[end.tensor]));
  return ends;
}

// The signatures, then every listing that they nest, each once.
std::vector<const Listing*> listingsOf(const ListedModel& listed) {
  std::vector<const Listing*> listings;
  std::set<const Listing*> seen;
  const auto add = [&](const std::vector<std::shared_ptr<Listing>>& more) {
    for (const auto& listing : more)
      if (seen.insert(listing.get()).second) listings.push_back(listing.get());
  };
  add(listed.signatures);
  for (size_t i = 0; i < listings.size(); ++i)  // NOLINT(modernize-loop-convert): the list grows
    for (const ListedNode& node : listings[i]->nodes) add(node.subgraphs);
  return listings;
}

Json countOps(const std::vector<const Listing*>& listings) {
  std::map<std::string, int64_t> counts;
  for (const Listing* listing : listings)
    for (const ListedNode& node : listing->nodes) ++counts[node.op];
  return counts;
}

Json describeIds(const std::vector<TensorId>& ids) {
  Json list = Json::array();
  for (const TensorId id : ids) list.push_back(id == absent ? Json() : Json(id));
  return list;
}

// For each node of a signature, whether it has results and neither an output nor a state depends on them.
std::vector<bool> unusedNodesOf(const Listing& listing) {
  std::vector<TensorId> given = tensorsOf(listing.inputs);
  std::vector<TensorId> wanted = tensorsOf(listing.outputs);
  for (const ListedState& state : listing.states) {
    given.push_back(state.before);
    wanted.push_back(state.after);
  }
  std::vector<bool> isUnused;
  for (const ListedNode& node : listing.nodes) isUnused.push_back(!node.outputs.empty());
  for (const size_t index : schedule(listing, given, wanted)) isUnused[index] = false;
  return isUnused;
}

// Such a node has become part of a state or of a jump, so no node is made from it.
bool isStructural(const Listing& listing, const ListedNode& node, const Wiring& wiring) {
  const auto isResource = [&](TensorId id) { return id != absent && listing.tensors[id].storedType == "resource"; };
  return node.outputs.empty() || std::ranges::any_of(wiring.inputs, isResource);
}

Json describe(const Listing& listing, const std::vector<const Listing*>& all, const Options& options) {
  checkIndices(listing);
  const std::vector<bool> isUnused =
      &listing == all[0] ? unusedNodesOf(listing) : std::vector<bool>(listing.nodes.size());
  Json values = Json::array();
  for (const ListedTensor& tensor : listing.tensors) values.push_back(describeValue(tensor, options.summarized));
  Json nodes = Json::array();
  for (const ListedNode& listed : listing.nodes) {
    const Wiring wiring = listed.storedWiring.value_or(Wiring{listed.inputs, listed.outputs});
    for (const TensorId id : wiring.inputs)
      if (id != absent) values[id]["users"].push_back(nodes.size());
    for (const TensorId id : wiring.outputs)
      if (id != absent) values[id]["producer"] = nodes.size();
    Json node;
    node["name"] = nameOf(listing, listed);
    node["op"] = listed.op;
    node["attributes"] = Json::object();
    for (const auto& [name, value] : listed.attributes ? listed.attributes().texts() : AttributeTexts())
      node["attributes"][name] = value;
    node["inputs"] = describeIds(wiring.inputs);
    node["outputs"] = describeIds(wiring.outputs);
    if (isUnused[nodes.size()]) node["unused"] = true;
    if (isStructural(listing, listed, wiring)) node["structural"] = true;
    if (!listed.origins.empty()) node["origins"] = listed.origins;
    node["subgraphs"] = Json::array();
    for (const auto& nested : listed.subgraphs)
      node["subgraphs"].push_back(std::ranges::find(all, nested.get()) - all.begin());
    nodes.push_back(std::move(node));
  }
  Json graph;
  graph["name"] = listing.name;
  graph["inputs"] = describeIds(tensorsOf(listing.inputs));
  graph["outputs"] = describeIds(tensorsOf(listing.outputs));
  graph["values"] = std::move(values);
  graph["nodes"] = std::move(nodes);
  return graph;
}

Json describeFile(const char* label, const NamedFile& file) {
  Json entry;
  entry[label] = file.name;
  entry["bytes"] = file.content->size();
  return entry;
}

Json describeMetadata(const NamedFile& metadata) {
  constexpr uint64_t mostShownBytes = 64 << 10;
  Json entry = describeFile("key", metadata);
  if (metadata.content->size() > mostShownBytes) return entry;
  std::string content = readString(*metadata.content, 0, metadata.content->size());
  content.erase(content.find_last_not_of('\0') + 1);
  if (!content.contains('\0')) entry["text"] = content;
  return entry;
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

Json describe(const Error& error) {
  Json failure;
  failure["code"] = nameOf(error.code);
  failure["message"] = error.message;
  failure["nodes"] = error.nodes;
  return failure;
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

std::string describeModel(const OpenModel& source, const std::vector<std::string>& signatures, const Model& model,
                          const Options& options) {
  const std::vector<const Listing*> listings = listingsOf(source.listed);
  Json info;
  info["format"] = source.format->name;
  info["bytes"] = source.bytes;
  info["signatures"] = signatures;
  info["inputs"] = describeEnds(*listings[0], listings[0]->inputs);
  info["outputs"] = describeEnds(*listings[0], listings[0]->outputs);
  info["ops"] = countOps(listings);
  info["warnings"] = model.annotations.warnings;
  if (!options.to.empty()) {
    info["to"] = options.to;
    info["convertible"] = model.problems.empty();
  }

  info["metadata"] = info["problems"] = Json::array();
  for (const Metadata& entry : source.listed.annotations.metadata)
    info["metadata"].push_back(describeMetadata({entry.name, entry.content}));
  for (const auto& [key, detail] : model.annotations.details) {
    Json entry = describeFile("key", {key, memorySource(detail)});
    entry["text"] = detail;
    info["metadata"].push_back(std::move(entry));
  }
  for (const ProblemGroup& group : groupProblems(model.problems, model)) {
    Json problem;
    problem["op"] = group.op;
    problem["reason"] = group.reason;
    problem["nodes"] = group.nodes;
    info["problems"].push_back(std::move(problem));
  }
  for (const Listing* listing : listings) info["graphs"].push_back(describe(*listing, listings, options));
  return dump(info);
}

std::string describeTrial(const Trial& trial) {
  Json json;
  json["samples"] = trial.samples;
  json["labels"] = trial.labels;
  json["outputs"] = Json::array();
  for (const Trial::Output& output : trial.outputs) {
    Json entry;
    entry["name"] = output.name;
    entry["layout"] = output.layout ? Json(output.layout == Layout::ChannelsLast ? "nhwc" : "nchw") : Json();
    entry["source"] = output.source.shape();
    entry["result"] = output.result.shape();
    json["outputs"].push_back(std::move(entry));
  }
  return dump(json);
}

std::string describeSurvey(const Survey& survey) {
  Json json;
  json["models"] = survey.models;
  json["samples"] = survey.samples;
  json["labels"] = survey.labels;
  if (survey.problem) json["problem"] = describe(*survey.problem);
  if (survey.model) {
    Json& model = json["model"];
    model["entry"] = survey.model->entry;
    model["files"] = survey.model->files;
    model["missing"] = survey.model->missing;
    model["wanted"] = survey.model->wanted;
  }
  return dump(json);
}

std::string describeError(const Error& error, const std::vector<std::string>& missingFiles) {
  Json failure = describe(error);
  failure["missingFiles"] = missingFiles;
  return dump(failure);
}

std::string describeFormats(const std::vector<const Format*>& formats) {
  const auto sorted = [](const std::vector<std::string>& ops) { return std::set(ops.begin(), ops.end()); };
  Json list;
  list["formats"] = Json::array();
  for (const Format* format : formats) {
    Json entry;
    entry["name"] = format->name;
    entry["title"] = format->title;
    entry["extension"] = format->extension;
    entry["readable"] = format->read != nullptr;
    entry["reads"] = format->readOps ? Json(sorted(format->readOps())) : Json::array();
    entry["writes"] = format->writer ? Json(writtenOps(*format)) : Json();
    entry["runtimes"] = describeRuntimes(*format);
    entry["options"] = Json::array();
    if (format->holdsLabels) entry["options"].push_back("labels");
    if (format->hasOpsets) entry["options"].push_back("opset");
    if (format->fixesCache) entry["options"].push_back("context");
    entry["profiles"] = Json::object();
    for (const Profile& profile : format->profiles)
      if (!profile.name.empty()) entry["profiles"][std::string(profile.name)] = profile.device;
    list["formats"].push_back(std::move(entry));
  }
  return dump(list);
}

}  // namespace ferry
