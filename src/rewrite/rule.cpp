#include "rewrite/rule.h"

#include <algorithm>

#include "base/error.h"
#include "base/trace.h"
#include "ir/invariants.h"
#include "rewrite/staging.h"
#include "rewrite/target.h"

namespace ferry {
namespace {

bool isSelfContained(const Match& match) {
  const auto isInside = [&](const Use& use) { return std::ranges::count(match.nodes(), use.node) > 0; };
  for (const Node* node : match.nodes())
    for (const Value* value : node->outputs())
      if (node != &match.root() && !std::ranges::all_of(value->uses(), isInside)) return false;
  return true;
}

bool keepsTypes(const Node& root, const Values& results) {
  return std::ranges::equal(root.outputs(), results, [](const Value* old, const Value* result) {
    if (old->uses().empty()) return true;
    if (!result || !areCompatible(old->type(), result->type())) return false;
    if (!old->type().isRanked() || !result->type().isRanked()) return !old->type().isRanked();
    // Otherwise a broadcast may have got lost.
    return std::ranges::equal(old->shape(), result->shape(),
                              [](const Dim& was, const Dim& is) { return was.isStatic() ? is == was : is != 1; });
  });
}

class Rewriter {
 public:
  Rewriter(std::span<const Rule> rules, const Target* target) : rules_(rules), target_(target) {
    for (const Rule& rule : rules) rootKinds_.push_back(rule.pattern.rootKind());
  }

  // A node's users come after it, so one pass in order sees every match that a rewrite creates downstream.
  bool sweep(Graph& graph) {
    pending_ = graph.nodes();
    std::ranges::reverse(pending_);
    const size_t mostRewrites = 1000 + (50 * pending_.size());
    size_t rewrites = 0;
    while (!pending_.empty()) {
      Node* node = pending_.back();
      pending_.pop_back();
      graph.eraseIfDead(node);
      const Rule* applied = node->isErased() ? nullptr : rewrite(*node);
      if (applied) ensure(++rewrites < mostRewrites, "the rule ", applied->name, " does not come to an end");
    }
    return rewrites > 0;
  }

 private:
  const Rule* rewrite(Node& node) {
    for (size_t i = 0; i < rules_.size(); ++i) {
      if (rootKinds_[i] && rootKinds_[i] != &node.op().kind()) continue;
      Match match(node);
      if (match.search(rules_[i].pattern, [&] { return apply(rules_[i], match, node); })) return &rules_[i];
    }
    return nullptr;
  }

  bool apply(const Rule& rule, const Match& match, Node& root) {
    if (!rule.allowsSharing && !isSelfContained(match)) return false;
    if (!rule.isExact && std::ranges::any_of(match.nodes(), [](const Node* node) { return touchesQuantized(*node); }))
      return false;

    Staging staging(root);
    for (const Node* node : match.nodes())
      if (node != &root) staging.builder().origin = merged(staging.builder().origin, node->origin);
    Values results;
    try {
      results = rule.rewrite(match, staging.builder()).values;
    } catch (const Error& error) {
      if (!error.blamesModel()) throw;  // such as a rule that needs a size which is dynamic here
    }
    if (!keepsTypes(root, results) || !staging.keepsSymbols(results)) return false;
    for (size_t i = 0; i < results.size(); ++i)
      if (root.output(i)->uses().empty()) results[i] = nullptr;
    const std::vector<Node*> added = staging.nodesFor(results);
    if (target_ && std::ranges::any_of(added, [&](const Node* node) { return target_->verdictOn(*node).has_value(); }))
      return false;

    staging.commit(results, rule.name);
    for (const Values* operands : {&root.inputs(), &root.anchors()})
      for (const Value* operand : *operands) root.graph().eraseIfDead(operand->producer());
    pending_.insert(pending_.end(), added.rbegin(), added.rend());
    return true;
  }

  std::span<const Rule> rules_;
  std::vector<const OpKind*> rootKinds_;
  const Target* target_;
  std::vector<Node*> pending_;  // the next node is last
};

bool sweepAll(Rewriter& rewriter, Graph& graph) {
  bool changed = rewriter.sweep(graph);
  for (const Node* node : graph.nodes())
    for (const auto& subgraph : node->subgraphs) changed |= sweepAll(rewriter, *subgraph);
  return changed;
}

}  // namespace

Rule stepOver(std::string_view name, const Pattern& pattern, std::function<Rewritten(const Match&, Builder&)> rewrite) {
  return {.name = name, .pattern = pattern, .rewrite = std::move(rewrite), .isExact = true, .allowsSharing = true};
}

bool applyRules(Graph& graph, std::span<const Rule> rules, const Target* target) {
  // A value that loses a user can complete a match further up, which only another sweep finds.
  constexpr int mostSweeps = 8;
  Rewriter rewriter(rules, target);
  int sweeps = 0;
  while (sweeps < mostSweeps && sweepAll(rewriter, graph)) ++sweeps;
  if (sweeps == mostSweeps) trace("rewriting stops at its cap of ", mostSweeps, " sweeps");
  return sweeps > 0;
}

}  // namespace ferry
