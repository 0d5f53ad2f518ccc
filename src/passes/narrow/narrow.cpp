#include "passes/narrow/narrow.h"

#include <algorithm>

#include "base/error.h"
#include "base/trace.h"
#include "ops/conversion.h"
#include "passes/narrow/context.h"
#include "rewrite/lower/unsigned_integers.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

bool holds(const Graph& graph, DType dtype) {
  const auto isOfType = [&](const Value* value) { return value->dtype() == dtype; };
  for (const Node* node = graph.first(); node; node = node->next())
    if (std::ranges::any_of(node->inputs(), isOfType) || std::ranges::any_of(node->outputs(), isOfType)) return true;
  return false;
}

bool lacksBFloat16(const NarrowingContext& context) {
  return context.probe(Cast{DType::BFloat16}, DType::Float32) || context.probe(Cast{DType::Float32}, DType::BFloat16);
}

void eraseDeadNodes(Graph& graph) {
  for (Node* node : graph.nodes()) graph.eraseIfDead(node);
}

// Without a Cast to the type, no single node has another form. A whole chain may.
void avoidUnsigned(Graph& graph, const NarrowingContext& context, DType dtype) {
  if (!holds(graph, dtype) || !context.probe(Cast{dtype}, DType::Int32)) return;
  // An input cannot be cast, but the runtime may take it as it is.
  const auto isGiven = [&](const Value* value) { return value->isInput() && value->dtype() == dtype; };
  for (Node* node : graph.nodes())
    if (std::ranges::contains(node->inputs(), dtype, &Value::dtype) && std::ranges::none_of(node->inputs(), isGiven))
      context.expand(*node, [&](Builder& b) { return computeAsSigned(b, *node, context.ranges); });
  eraseDeadNodes(graph);
}

}  // namespace

Verdict NarrowingContext::probe(const Op& op, DType dtype) const {
  Graph trial;
  Values operands(op.as<Cast>() ? 1 : 2);
  for (Value*& operand : operands) operand = trial.addInput({dtype, {2}});
  Verdict verdict = target.verdictOn(*Builder(trial).add(op, operands)->producer());
  return verdict && verdict->limit == Limit::ElementType ? verdict : std::nullopt;
}

bool NarrowingContext::refusesType(const Node& node, bool isScarce) const {
  const Verdict verdict = target.verdictOn(node);
  return verdict && verdict->severity != Severity::Slow && (verdict->limit == Limit::ElementType || isScarce);
}

void NarrowingContext::replace(Node& node, const Values& results, std::string_view why) const {
  trace("  ", why, ": ", node.op().label(), " ", node.output()->name);
  for (size_t i = 0; i < results.size(); ++i) {
    Value* result = results[i];
    // A value that others already use keeps its own name and sizes.
    const bool isNew = result->producer() && result->uses().empty();
    node.graph().replace(node.output(i), result, isNew ? 0 : SIZE_MAX);
    ranges.carryOver(node.output(i), result);
  }
}

std::vector<Node*> NarrowingContext::expand(Node& node, const std::function<Values(Builder&)>& formula) const {
  Staging staging(node);
  Values results;
  try {
    results = formula(staging.builder());
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;  // the legaliser will say what is wrong with the node
  }
  if (results.empty()) return {};
  std::vector<Node*> nodes = staging.nodesFor(results);
  staging.commit(results, "expand-wide-op");
  for (Value* result : node.outputs()) ranges.carryOver(result, result->current());
  return nodes;
}

void moveAnchors(Value* value, const Values& standIns) {
  const auto standIn = std::ranges::find_if(standIns, [&](const Value* other) {
    return other && value->type().withElement(other->element()) == other->type();
  });
  if (standIn == standIns.end()) return;
  for (const Use use : std::vector(value->uses()))
    if (use.node && use.slot >= use.node->inputs().size()) value->graph().setOperand(use, *standIn);
}

void narrowWideTypes(Graph& graph, const Target& target, ValueRanges& ranges) {
  const NarrowingContext context{target, ranges};
  if (holds(graph, DType::BFloat16) && lacksBFloat16(context)) {
    widenBFloat16(graph, context);
    eraseDeadNodes(graph);
  }
  if (holds(graph, DType::Float64)) {
    narrowDoubles(graph, context);
    eraseDeadNodes(graph);
  }
  avoidUnsigned(graph, context, DType::UInt64);
  avoidUnsigned(graph, context, DType::UInt32);
  if (holds(graph, DType::Int64)) {
    if (target.sizeType() == DType::Int32) spellOutWideSizes(graph, context);
    narrowIntegers(graph, context);
    eraseDeadNodes(graph);
  }
  for (const Node* node : graph.nodes())
    for (const auto& subgraph : node->subgraphs) narrowWideTypes(*subgraph, target, ranges);
}

}  // namespace ferry
