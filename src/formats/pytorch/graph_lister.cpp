#include "formats/pytorch/graph_lister.h"

#include <algorithm>

#include "base/words.h"
#include "formats/pytorch/reading.h"

namespace ferry::pytorch {
namespace {

// These only check what the export assumed.
bool isAssertion(std::string_view op) { return op.starts_with("_assert") || op.starts_with("sym_constrain_range"); }

// `with torch.no_grad()` and `with torch.autocast()` make a graph of their body.
bool isWrapper(std::string_view op) {
  return hasWord("higher_order.wrap_with_set_grad_enabled higher_order.wrap_with_autocast", op);
}

Type typeOf(const Item& item) {
  Shape shape;
  for (const int64_t size : item.meta ? sizesIn(*item.meta) : Ints()) shape.push_back(size < 0 ? Dim::symbol() : size);
  return {item.dtype, std::move(shape)};
}

}  // namespace

GraphLister::GraphLister(std::shared_ptr<const Program> program, const Json& graph, Listing& listing,
                         Variables& variables, std::string prefix)
    : program_(std::move(program)),
      graph_(graph),
      listing_(listing),
      variables_(variables),
      prefix_(std::move(prefix)),
      metas_(metasOf(graph)) {}

TensorId GraphLister::addTensor(const Item& item) {
  if (!item.isComputed()) return absent;
  ListedTensor tensor{.name = text(prefix_, item.name()), .declared = typeOf(item)};
  if (isHalf(item.dtype)) tensor.storedType = nameOf(item.dtype);
  return listing_.add(std::move(tensor));
}

Variable& GraphLister::define(const Item& item) {
  if (!item.isComputed()) invalid("an input of a graph has no name");
  return *(names_[item.name()] = variables_.add(addTensor(item)));
}

Variable& GraphLister::variableOf(const Item& item) const {
  if (!item.isComputed()) unsupported("a nested graph takes or gives a value that is not a tensor");
  const auto found = names_.find(item.name());
  if (found == names_.end()) invalid("nothing makes ", item.name());
  return *found->second;
}

void GraphLister::addNodes() {
  std::vector<std::shared_ptr<Call>> calls;
  for (const Json& node : graph_["nodes"].items) {
    calls.push_back(std::make_shared<Call>(program_, node, metas_));
    for (const Item& operand : calls.back()->operands) used_.insert(operand.name());
  }
  for (const Item& output : itemsIn(graph_["outputs"])) used_.insert(output.name());
  for (const std::shared_ptr<Call>& call : calls)
    if (!isAssertion(call->op)) addNode(call);
}

void GraphLister::addNode(const std::shared_ptr<Call>& call) {
  for (const Argument& argument : call->arguments) {
    if (argument.items.size() != 1 || argument.items[0].kind != Item::Graph) continue;
    if (isWrapper(call->op)) return inlineGraph(*call, *argument.items[0].json);
    call->subgraphs.push_back(listSubgraph(*argument.items[0].json));
  }
  ListedNode node{.op = call->op, .attributes = [call] { return call->attributes(); }, .subgraphs = call->subgraphs};
  if (call->row) node.translate = [call](const Translation& t) { return translateCall(*call, t); };
  std::vector<Variable*> operands;
  for (const Item& operand : call->operands) {
    operands.push_back(&variableOf(operand));
    node.inputs.push_back(variables_.read(*operands.back()));
  }
  for (const Item& result : call->results) node.outputs.push_back(addTensor(result));
  const std::vector<Variable*> changed = sideEffectsOf(*call);
  for (const Variable* variable : changed) node.outputs.push_back(variables_.nextOf(*variable));
  const std::vector<TensorId> outputs = node.outputs;
  listing_.nodes.push_back(std::move(node));

  const size_t count = call->results.size();
  for (size_t i = 0; i < count; ++i)
    if (outputs[i] != absent) names_[call->results[i].name()] = variables_.addResult(call, operands, i);
  if (call->isInPlace && count > 0 && outputs[0] != absent && !operands.empty()) {
    names_[call->results[0].name()] = operands[0];
    variables_.write(*operands[0], outputs[0]);
  }
  for (size_t i = 0; i < changed.size(); ++i) variables_.write(*changed[i], outputs[count + i]);
}

// The operands that a node may change in a way that no row describes. They become further results of the node, so that
// it is refused if anything reads them, instead of being skipped as unused.
std::vector<Variable*> GraphLister::sideEffectsOf(const Call& call) const {
  const bool isAten = !call.op.contains('.');
  const bool isUsed =
      std::ranges::any_of(call.results, [&](const Item& result) { return used_.contains(result.name()); });
  const bool isOnlyForEffect = !call.row && (isAten ? call.results.empty() : !isUsed);
  std::vector<Variable*> changed;
  for (const Argument& argument : call.arguments)
    for (const Item& item : argument.items)
      // ATen's keyword-only tensors are `out` arguments.
      if (item.kind == Item::Tensor && (isOnlyForEffect || (isAten && argument.isKeyword)))
        changed.push_back(&variableOf(item));
  return changed;
}

void GraphLister::inlineGraph(const Call& call, const Json& argument) {
  const Json& graph = argument["graph"];
  GraphLister inner(program_, graph, listing_, variables_, text(prefix_, argument["name"].raw, "/"));
  const std::vector<Item> inputs = inner.itemsIn(graph["inputs"]);
  const std::vector<Item> outputs = inner.itemsIn(graph["outputs"]);
  if (inputs.size() != call.operands.size() || outputs.size() < call.results.size())
    invalid("the graph ", argument["name"].raw, " does not suit its call");
  for (size_t i = 0; i < inputs.size(); ++i) inner.names_[inputs[i].name()] = &variableOf(call.operands[i]);
  inner.addNodes();
  for (size_t i = 0; i < call.results.size(); ++i)
    if (call.results[i].isComputed()) names_[call.results[i].name()] = &inner.variableOf(outputs[i]);
}

std::shared_ptr<Listing> GraphLister::listSubgraph(const Json& argument) const {
  const Json& graph = argument["graph"];
  auto listing = std::make_shared<Listing>(argument["name"].string());
  Variables variables(*listing);
  GraphLister inner(program_, graph, *listing, variables, text(prefix_, listing->name, "/"));
  const std::vector<Item> inputs = inner.itemsIn(graph["inputs"]);
  for (const Item& input : inputs) listing->inputs.push_back({std::string(input.name()), inner.define(input).tensor});
  inner.addNodes();
  for (size_t i = 0; i < inputs.size(); ++i)
    if (inner.variableOf(inputs[i]).tensor != listing->inputs[i].tensor)
      unsupported("the branch or loop ", listing->name, " changes its operand ", inputs[i].name(), " in place");
  for (const Item& output : inner.itemsIn(graph["outputs"]))
    listing->outputs.push_back({std::string(output.name()), variables.read(inner.variableOf(output))});
  return listing;
}

}  // namespace ferry::pytorch
