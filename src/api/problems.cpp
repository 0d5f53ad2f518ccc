#include "api/problems.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/words.h"
#include "formats/import/place.h"
#include "formats/import/schedule.h"
#include "ir/core_ops.h"
#include "passes/quantized_ops.h"

namespace ferry {
namespace {

using Names = std::vector<std::string>;

bool isAtFault(const Listing& listing, const ListedNode& node, const std::set<std::string>& faulty,
               std::set<const Listing*>& seen) {
  if (faulty.contains(nameOf(listing, node))) return true;
  for (const auto& nested : node.subgraphs) {
    if (!seen.insert(nested.get()).second) continue;
    checkIndices(*nested);
    for (const ListedNode& inner : nested->nodes)
      if (isAtFault(*nested, inner, faulty, seen)) return true;
  }
  return false;
}

// Whether a node only hands on or repackages its first input, so that a model of such nodes would be of no use.
bool doesNoWork(const ListedNode& node) {
  return hasWord(
      "Identity IdentityN StopGradient Cast CAST Reshape RESHAPE Flatten Squeeze SQUEEZE Unsqueeze ExpandDims "
      "EXPAND_DIMS Transpose TRANSPOSE",
      node.op);
}

bool takesOnlySizes(const ListedNode& node) { return hasWord("Shape ShapeN SHAPE Size", node.op); }

// The computed tensors that the first nodes at fault use, and the outputs that need none of them.
Names tensorsBefore(const Listing& listing, const std::set<std::string>& faulty) {
  enum class Kind : uint8_t { Fixed, Given, Computed, Lost };
  std::vector<Kind> kinds(listing.tensors.size(), Kind::Fixed);
  std::vector<TensorId> given = tensorsOf(listing.inputs);
  for (const ListedState& state : listing.states) given.push_back(state.before);
  for (const TensorId id : given) kinds[id] = Kind::Given;

  Names names;
  const auto offer = [&](TensorId id) {
    if (id != absent && kinds[id] == Kind::Computed && std::ranges::count(names, listing.tensors[id].name) == 0)
      names.push_back(listing.tensors[id].name);
  };
  for (const size_t index : schedule(listing, given, tensorsOf(listing.outputs))) {
    const ListedNode& node = listing.nodes[index];
    Kind kind = Kind::Fixed;
    for (const TensorId id : node.inputs) kind = id == absent ? kind : std::max(kind, kinds[id]);
    if (std::set<const Listing*> seen; kind != Kind::Lost && isAtFault(listing, node, faulty, seen)) {
      std::ranges::for_each(node.inputs, offer);
      kind = Kind::Lost;
    }
    if (kind != Kind::Lost && takesOnlySizes(node)) kind = Kind::Fixed;
    for (const TensorId id : node.outputs)
      if (id != absent) kinds[id] = kind == Kind::Given && !doesNoWork(node) ? Kind::Computed : kind;
  }
  std::ranges::for_each(tensorsOf(listing.outputs), offer);
  return names;
}

// Few runtimes have kernels for more than 8 bits, and every op that we model has a float form.
bool failsOnWideQuantized(const Model& model) {
  std::set<Origin> faulty;
  for (const Problem& problem : model.problems) faulty.insert(problem.origin);
  for (const Signature& signature : model.signatures)
    for (const Graph* graph : withSubgraphs(*signature.graph))
      for (const Node* node : graph->nodes())
        if (faulty.contains(node->origin) && !node->is<Opaque>() &&
            std::ranges::any_of(joined(node->inputs(), node->outputs()), isWideQuantized))
          return true;
  return false;
}

Message waysOut(const ListedModel& listed, const Names& faulty) {
  constexpr size_t mostSuggested = 8;
  const Names before = tensorsBefore(*listed.signatures[0], {faulty.begin(), faulty.end()});
  const Message cut =
      before.empty() || before.size() > mostSuggested
          ? message("To convert a part of the model, cut it with ", option("inputs"), " and ", option("outputs"), ".")
          : message("To convert the part before these nodes, add ", WayOut{"outputs", before});
  return message(cut, "\nTo leave out a node that changes nothing, add ", option("bypass", "NODE"));
}

}  // namespace

std::vector<ProblemGroup> groupProblems(const std::vector<Problem>& problems, const Model& model) {
  std::vector<ProblemGroup> groups;
  std::map<std::string, size_t> groupIndices;
  std::set<Origin> seen;  // a source node may have become several nodes
  for (const Problem& problem : problems) {
    if (!problem.origin.empty() && !seen.insert(problem.origin).second) continue;
    const SourceNode source =
        problem.origin.empty() ? SourceNode{"", "the model"} : model.sourceNodes[problem.origin[0]];
    const auto [entry, isNew] = groupIndices.emplace(source.op + problem.reason.plain(), groups.size());
    if (isNew) groups.push_back({source.op, problem.reason});
    if (!source.name.empty()) groups[entry->second].nodes.push_back(source.name);
  }
  return groups;
}

Message describe(const ProblemGroup& group) {
  constexpr size_t mostNamed = 3;
  const size_t count = group.nodes.size();
  const std::string nodes =
      text(", ", count, count == 1 ? " node (" : " nodes (", enumerate(group.nodes, mostNamed), ")");
  return message(group.op, count > 0 ? nodes : "", ": ", group.reason);
}

Error refusalOf(const Model& model, const ListedModel& listed, const std::string& headline) {
  Message whole = headline + ":";
  Names faulty;
  for (const ProblemGroup& group : groupProblems(model.problems, model)) {
    append(whole, message("\n  ", describe(group)));
    if (const std::string place = group.nodes.empty() ? "" : placeOf(listed, group.nodes[0]); !place.empty())
      append(whole, message("\n    ", group.nodes[0], " is in ", place));
    faulty.insert(faulty.end(), group.nodes.begin(), group.nodes.end());
  }
  if (failsOnWideQuantized(model))
    append(whole, message("\nTo compute in floats instead of 16-bit integers, add ", option("dequantize")));
  if (!faulty.empty()) append(whole, message("\n", waysOut(listed, faulty)));
  const bool isInvalid = std::ranges::any_of(model.problems, &Problem::isInvalid);
  return {isInvalid ? ErrorCode::InvalidModel : ErrorCode::Unsupported, whole, faulty};
}

}  // namespace ferry
