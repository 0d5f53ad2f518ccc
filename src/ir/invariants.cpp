#include "ir/invariants.h"

#include <algorithm>

#include "base/error.h"
#include "ir/kernel.h"

namespace ferry {
namespace {

void checkUses(const Value& value) {
  for (const Use& use : value.uses()) {
    Values operands = use.node ? use.node->inputs() : value.graph().outputs();
    if (use.node) operands.insert(operands.end(), use.node->anchors().begin(), use.node->anchors().end());
    ensure(!(use.node && use.node->isErased()) && operands.at(use.slot) == &value, "a use list is stale");
  }
}

void checkTypes(const Node& node) {
  const Types actual = typesOf(node.outputs());
  const Types inferred = inferResults(node.op(), typesOf(node.inputs()), elementsOf(actual));
  ensure(std::ranges::equal(actual, inferred, areCompatible), node.op().label(), " gives ", inferred, " and is marked ",
         actual);
}

}  // namespace

bool areCompatible(const Type& a, const Type& b) {
  if (a.element != b.element) return false;
  const auto mayBeEqual = [](const Dim& x, const Dim& y) { return x == y || !provablyDifferent(x, y); };
  return !a.isRanked() || !b.isRanked() || std::ranges::equal(a.shape(), b.shape(), mayBeEqual);
}

void checkInvariants(const Graph& graph) {
  std::vector<bool> isDefined(graph.valueCount());
  const auto define = [&](const Values& values) {
    for (const Value* value : values) {
      isDefined[value->id()] = true;
      checkUses(*value);
    }
  };
  const auto checkDefined = [&](const Values& values) {
    for (const Value* value : values)
      ensure(&value->graph() == &graph && (value->constant() || isDefined[value->id()]),
             "a value is used before it exists");
  };

  define(graph.inputs());
  for (const Node* node : graph.nodes()) {
    checkDefined(node->inputs());
    checkDefined(node->anchors());
    define(node->outputs());
    if (node->subgraphs.empty()) checkTypes(*node);
    for (const auto& subgraph : node->subgraphs) checkInvariants(*subgraph);
  }
  checkDefined(graph.outputs());
}

}  // namespace ferry
