// What `inspect` shows of a model.
#include <algorithm>

#include "api/contents.h"
#include "api/descriptions.h"
#include "api/descriptions/parts.h"
#include "api/problems.h"
#include "formats/import/schedule.h"

namespace ferry {
namespace {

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
  Json json = describeTensor(name, type);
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

Json describeMetadata(const NamedFile& metadata) {
  constexpr uint64_t mostShownBytes = 64 << 10;
  Json entry = describeFile("key", metadata);
  if (metadata.content->size() > mostShownBytes) return entry;
  std::string content = readString(*metadata.content, 0, metadata.content->size());
  content.erase(content.find_last_not_of('\0') + 1);
  if (!content.contains('\0')) entry["text"] = content;
  return entry;
}

}  // namespace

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

}  // namespace ferry
