#include "rewrite/analysis/non_finite.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "ir/core_ops.h"
#include "ops/attention.h"
#include "ops/binary.h"

#include "base/trace.h"
#include "ops/normalization.h"
#include "ops/shaping.h"
#include "ops/unary.h"
#include "rewrite/analysis/float_range.h"

namespace ferry {
namespace {

struct Facts {
  std::optional<FloatRange> range;
  bool isSpoilt = false;  // something non-finite went into it, however long ago
  NonFinite tested;
};

// Values that are the same tensor on the two sides of a subgraph's boundary.
struct Link {
  const Value* from;
  const Value* to;
};

std::vector<Link> linksInto(const Node& node, const Graph& subgraph) {
  const auto operands = std::span(node.inputs()).last(subgraph.inputs().size());
  std::vector<Link> links;
  for (const auto [operand, input] : std::views::zip(operands, subgraph.inputs())) links.push_back({operand, input});
  return links;
}

std::vector<Link> linksOutOf(const Node& node, const Graph& subgraph) {
  const bool isLoop = node.is<While>();
  if (isLoop && &subgraph == node.subgraphs[0].get()) return {};
  std::vector<Link> links;
  for (size_t i = 0; i < std::min(subgraph.outputs().size(), node.outputs().size()); ++i) {
    links.push_back({subgraph.outputs()[i], node.output(i)});
    if (!isLoop) continue;
    links.push_back({subgraph.outputs()[i], subgraph.inputs()[i]});
    links.push_back({node.input(i), node.output(i)});
  }
  return links;
}

bool isTestForNan(const Node& node) {
  const auto* unary = node.as<Unary>();
  return unary && unary->kind == Unary::IsNan;
}

bool replacesNan(const Node& node) {
  const Node* test = node.is<Select>() ? node.input(0)->producer() : nullptr;
  return test && isTestForNan(*test) && test->input() == node.input(2);
}

// The second round carries what a loop's body gives to its next pass. Facts only accumulate, so a deeply nested loop
// gets that from the rounds of the loops around it, and the time does not double with each level.
int roundsFor(const Node& node, int depth) {
  constexpr int deepestRepeated = 4;
  return node.is<While>() && depth < deepestRepeated ? 2 : 1;
}

int depthWithin(const Node& node, int depth) { return node.is<While>() ? depth + 1 : depth; }

class Search {
 public:
  void followRanges(const Graph& graph, int depth = 0) {
    for (const Node* node : graph.nodes()) {
      if (node->subgraphs.empty()) followRanges(*node);
      for (int round = 0; round < roundsFor(*node, depth); ++round)
        for (const auto& subgraph : node->subgraphs) {
          for (const Link link : linksInto(*node, *subgraph)) carryRange(link, *node);
          followRanges(*subgraph, depthWithin(*node, depth));
          for (const Link link : linksOutOf(*node, *subgraph)) carryRange(link, *node);
        }
    }
  }

  void followTests(const Graph& graph, int depth = 0) {
    for (const Node* node : graph.nodes() | std::views::reverse) {
      if (node->subgraphs.empty()) followTests(*node);
      for (int round = 0; round < roundsFor(*node, depth); ++round)
        for (const auto& subgraph : node->subgraphs) {
          for (const Link link : linksOutOf(*node, *subgraph)) facts_[link.from].tested |= facts_[link.to].tested;
          followTests(*subgraph, depthWithin(*node, depth));
          for (const Link link : linksInto(*node, *subgraph)) facts_[link.from].tested |= facts_[link.to].tested;
        }
    }
  }

  NonFinite heldBy(const Value* value) {
    if (!isFloat(value->dtype())) return {};
    const Facts& facts = facts_[value];
    NonFinite held = facts.tested;
    if (facts.range) held |= {.infinity = facts.range->holdsInfinity(), .nan = facts.range->nan};
    return held;
  }

 private:
  FloatRange rangeOf(const Value* value) {
    if (value->dtype() == DType::Bool) return {0, 1};
    if (!isFloat(value->dtype())) return {};
    std::optional<FloatRange>& range = facts_[value].range;
    if (!range && value->constant()) range = isTable(value) ? FloatRange() : ferry::rangeOf(*value->constant());
    return range.value_or(FloatRange());
  }

  // Weights are too large to read for this.
  static bool isTable(const Value* constant) {
    constexpr int64_t mostElements = 1 << 16;
    return constant->constant()->count() > mostElements && std::ranges::none_of(constant->uses(), [](const Use& use) {
             return use.node && (use.node->is<Binary>() || use.node->is<Select>() || use.node->is<Slice>() ||
                                 use.node->is<GroupedAttention>());
           });
  }

  bool isSpoilt(const Value* value) { return facts_[value].isSpoilt || heldBy(value).any(); }

  void followRanges(const Node& node) {
    FloatRange range = rangeOfResults(node, [&](const Value* operand) { return rangeOf(operand); });
    bool spoils = std::ranges::any_of(node.inputs(), [&](const Value* operand) { return isSpoilt(operand); });
    if (replacesNan(node)) {
      range.nan = rangeOf(node.input(1)).nan;
      spoils = isSpoilt(node.input(1));
    }
    for (const Value* result : node.outputs())
      if (isFloat(result->dtype())) facts_[result] = {range, spoils};
  }

  void carryRange(Link link, const Node& node) {
    if (!isFloat(link.from->dtype())) return;
    FloatRange range = rangeOf(link.from);
    // A loop's variable may become any number.
    if (node.is<While>() && !link.from->constant()) range = range.joinedWith({});
    Facts& facts = facts_[link.to];
    facts.range = facts.range.value_or(range).joinedWith(range);
    facts.isSpoilt |= isSpoilt(link.from);
  }

  NonFinite testedBy(const Node& node) {
    if (isTestForNan(node)) return {.nan = true};
    const auto* binary = node.as<Binary>();
    if (!binary || !binary->isComparison()) return {};
    const auto isInfinite = [&](const Value* operand) {
      return operand->constant() && rangeOf(operand).holdsInfinity();
    };
    return {.infinity = std::ranges::any_of(node.inputs(), isInfinite), .nan = node.input(0) == node.input(1)};
  }

  // What is tested for may be in the inputs, so it goes back as far as it could have come through unmixed.
  void followTests(const Node& node) {
    NonFinite tested = testedBy(node);
    for (const Value* result : node.outputs())
      if (isFloat(result->dtype())) tested |= facts_[result].tested;
    if (!tested.any()) return;
    if (node.is<Softmax>() || node.is<GroupedAttention>()) tested.infinity = true;  // a row of -inf gives NaN
    for (const Value* operand : node.inputs())
      if (!operand->constant() && (!sumsProducts(node) || facts_[operand].isSpoilt)) facts_[operand].tested |= tested;
  }

  std::unordered_map<const Value*, Facts> facts_;
};

}  // namespace

void NonFiniteSites::find(Graph& graph) {
  Search search;
  search.followRanges(graph);
  search.followTests(graph);
  for (const Graph* part : withSubgraphs(graph))
    for (const Node* node : part->nodes()) {
      NonFinite met;
      for (const Value* value : joined(node->inputs(), node->outputs())) met |= search.heldBy(value);
      if (!met.any()) continue;
      trace("  ", node->op().label(), " ", node->output()->name, " meets", met.infinity ? " infinities" : "",
            met.nan ? " NaN" : "");
      for (const uint32_t source : node->origin) bySourceNode_[source] |= met;
    }
}

NonFinite NonFiniteSites::at(const Origin& origin) const {
  NonFinite met;
  for (const uint32_t source : origin)
    if (const auto found = bySourceNode_.find(source); found != bySourceNode_.end()) met |= found->second;
  return met;
}

}  // namespace ferry
