// Builder::inlined: replays one graph in another.
#include <algorithm>

#include "base/error.h"
#include "ir/bindings.h"
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ir/kernel.h"
#include "ir/symbols.h"

namespace ferry {
namespace {

// Whether the op repeats result types that it was given, as Opaque does, with sizes that these operands do not have.
bool declaresSizes(const Node& original, const Op& op, const Values& inputs) {
  if (!original.subgraphs.empty() || symbolsOf(typesOf(original.outputs())).empty()) return false;
  const Shape known = joined(symbolsOf(typesOf(inputs)), op.symbols());
  const Dim birth = Dim::symbol();
  return std::ranges::any_of(symbolsOf(inferResults(op, typesOf(inputs))), [&](const Dim& symbol) {
    return Dim::order(symbol, birth) < 0 && std::ranges::count(known, symbol) == 0;
  });
}

// Its result types in the copy. The sizes that they are the first to reveal are new ones.
Types resultsOfCopy(const Node& node, const Bindings& bindings) {
  Types results = typesOf(node.outputs());
  for (Type& type : results) {
    if (!type.isRanked()) continue;
    Shape shape = type.shape();
    for (Dim& dim : shape)
      if (dim.isSymbol() && !findAnchor(node.graph(), &node, dim)) dim = Dim::symbol();
    type = type.withShape(bindings.applied(Sizes{shape}).as<Sizes>()->elements);
  }
  return results;
}

Values replay(Builder& b, const Node& node, const Op& op, const Values& inputs) {
  if (node.is<If>()) {
    const Values captures(inputs.begin() + 1, inputs.end());
    const auto branch = [&](size_t index) {
      return [&, index](Builder& inner) { return inner.inlined(*node.subgraphs[index], captures); };
    };
    return b.conditional(inputs[0], branch(0), branch(1));
  }
  if (node.is<While>()) {
    const auto firstCapture = inputs.begin() + std::ssize(node.outputs());
    const auto run = [&](size_t index, Builder& inner, Values arguments) {
      arguments.insert(arguments.end(), firstCapture, inputs.end());
      return inner.inlined(*node.subgraphs[index], arguments);
    };
    return b.loop(
        {inputs.begin(), firstCapture}, [&](Builder& inner, const Values& now) { return run(0, inner, now)[0]; },
        [&](Builder& inner, const Values& now) { return run(1, inner, now); });
  }
  return b.addAll(op, inputs);
}

}  // namespace

Values Builder::inlined(const Graph& graph, const Values& arguments) {
  ensure(arguments.size() == graph.inputs().size(), "a graph is inlined with the wrong number of arguments");
  Values copies(graph.valueCount());
  Bindings bindings;
  const auto bind = [&](const Values& originals, const Values& values) {
    for (size_t i = 0; i < originals.size(); ++i) {
      bindings.learn(originals[i]->type(), values.at(i)->type());
      copies[originals[i]->id()] = values[i];
      if (values[i]->name.empty()) values[i]->name = originals[i]->name;
    }
  };
  const auto copiesOf = [&](Values values) {
    for (Value*& value : values) {
      Value*& copy = copies[value->id()];
      if (!copy) copy = constant(*value->constant());
      value = copy;
    }
    return values;
  };

  const Origin outerOrigin = origin;
  const std::vector<Element> outerResults = quantizedResults;
  bind(graph.inputs(), arguments);
  for (const Node* node : graph.nodes()) {
    origin = node->origin;
    quantizedResults = elementsOf(typesOf(node->outputs()));
    const Values inputs = copiesOf(node->inputs());
    const Op op = bindings.applied(node->op());
    if (const auto* read = node->as<ReadSizes>())
      bindings.learn(read->symbols, readSizes(inputs[0]));
    else if (declaresSizes(*node, op, inputs))
      bind(node->outputs(), emit(op, local(inputs), resultsOfCopy(*node, bindings)));
    else
      bind(node->outputs(), replay(*this, *node, op, inputs));
  }
  origin = outerOrigin;
  quantizedResults = outerResults;
  return copiesOf(graph.outputs());
}

}  // namespace ferry
