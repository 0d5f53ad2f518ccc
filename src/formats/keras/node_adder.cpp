#include "formats/keras/node_adder.h"

#include <algorithm>

#include "base/error.h"

namespace ferry::keras {

Argument tensorArgument(size_t operand) { return {.kind = Argument::Tensor, .operand = operand}; }

Call callOn(std::string name, Flows flows, const Arguments& others) {
  Argument list{.kind = Argument::List};
  for (size_t i = 0; i < flows.size(); ++i) list.items.push_back(tensorArgument(i));
  return {std::move(name), joined(Arguments{list}, others), std::move(flows)};
}

Flows flowsIn(const Call& call, std::string_view name) {
  Flows flows;
  const auto argument = std::ranges::find(call.arguments, name, &Argument::name);
  if (argument == call.arguments.end()) return flows;
  for (const Argument* leaf : argument->leaves())
    if (leaf->kind == Argument::Tensor) flows.push_back(call.flows[leaf->operand]);
  return flows;
}

TensorId NodeAdder::addTensor(const std::string& name) { return listing_.add({.name = names_.claim(name)}); }

Flows NodeAdder::addNode(const Layer& layer, const std::string& op, Call call, Respeller<Reading> read) {
  ListedNode node{.op = op};
  for (const Flow& flow : call.flows) node.inputs.push_back(flow.id);
  if (call.arguments.empty()) invalid("the layer ", layer.name, " is called without arguments");
  if (call.arguments[0].name.empty()) call.arguments[0].name = "x";
  const bool isMask = op == "Mask";
  if (isMask || (layer.row && layer.row->readsMasks))
    for (Argument& argument : call.arguments)
      for (Argument* tensor : argument.tensors())
        if (const TensorId mask = call.flows[tensor->operand].mask(); mask != absent) {
          tensor->maskOperand = node.inputs.size();
          node.inputs.push_back(mask);
        }
  if (!isMask) node.inputs = joined(std::move(node.inputs), weightsOf(layer, call.name));

  Flows results(std::max<size_t>(call.outputCount, 1));
  for (Flow& result : results) {
    result.id = addTensor(node.outputs.empty() ? call.name : text(call.name, ":", node.outputs.size()));
    node.outputs.push_back(result.id);
  }
  node.name = listing_.tensors[results[0].id].name;
  const auto arguments = std::make_shared<const Arguments>(std::move(call.arguments));
  if (!isMask) node.attributes = [saved = saved_, arguments] { return attributesOf(*arguments); };
  node.translate = [saved = saved_, &layer, arguments, read](const Translation& t) {
    t.attributes.excuse("training mask name");
    return respell(read, Reading(t, layer, *arguments, saved->version));
  };
  listing_.nodes.push_back(std::move(node));
  return results;
}

const std::vector<TensorId>& NodeAdder::weightsOf(const Layer& layer, const std::string& name) {
  const auto [entry, isNew] = weights_.try_emplace(&layer);
  if (!isNew) return entry->second;
  for (const auto& [row, value] : layer.weights) {
    const TensorId id =
        value ? addTensor(text(name, "/", row->owner, row->owner.empty() ? "" : "/", row->name)) : absent;
    if (value) listing_.tensors[id].constant = value;
    entry->second.push_back(id);
  }
  return entry->second;
}

}  // namespace ferry::keras
