#include "passes/legalise.h"

#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"
#include "rewrite/library.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

constexpr size_t mostDepth = 40;
constexpr int mostDeadEnds = 400;  // for one node of the original graph

Values decompose(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  return node.op().decompose(b, node.inputs());
}

std::vector<const Lowering*> candidatesFor(const Op& op, Limit limit) {
  static const Lowering decomposition{"decompose", nullptr, Limit::Any, decompose};
  static const Lowering decompositionOfMove{"decompose", nullptr, Limit::Any, decompose, true};

  std::vector<const Lowering*> rules;
  const auto take = [&](const OpKind* kind, Limit wanted) {
    for (const Lowering& rule : lowerings())
      if (rule.op == kind && rule.limit == wanted) rules.push_back(&rule);
  };
  take(&op.kind(), limit);
  take(nullptr, limit);
  take(&op.kind(), Limit::Any);
  if (op.kind().decompose) rules.push_back(op.kind().moves > 0 ? &decompositionOfMove : &decomposition);
  take(nullptr, Limit::Any);
  return rules;
}

bool poseSameProblem(const Node& a, const Node& b) {
  const auto areAlike = [](const Value* x, const Value* y) {
    return x->type() == y->type() && !x->constant() == !y->constant();
  };
  return a.op() == b.op() && std::ranges::equal(a.inputs(), b.inputs(), areAlike) &&
         std::ranges::equal(a.outputs(), b.outputs(), areAlike);
}

class Legaliser {
 public:
  explicit Legaliser(const Target& target) : target_(target) {}

  bool legalise(Graph& graph) {
    bool isLegal = true;
    for (Node* node : graph.nodes()) isLegal &= legalise(*node);
    for (Node* node : graph.nodes()) graph.eraseIfDead(node);
    return isLegal;
  }

  bool legalise(Node& node) {
    const Verdict refusal = target_.verdictOn(node);
    if (!refusal) {
      bool isLegal = true;
      for (const auto& subgraph : node.subgraphs) isLegal &= legalise(*subgraph);
      return isLegal;
    }
    const bool isCycle = std::ranges::any_of(open_, [&](const Node* outer) { return poseSameProblem(*outer, node); });
    if (open_.empty()) deadEnds_ = 0;
    Message deeperReason;
    if (!isCycle && open_.size() < mostDepth) {
      open_.push_back(&node);
      const bool isLowered = lower(node, *refusal, deeperReason);
      open_.pop_back();
      if (isLowered) return true;
    }
    if (refusal->isAdvice) return true;
    // The user can act on a deeper reason that names an option; otherwise the first one says most.
    problems.push_back({node.origin, !deeperReason.mentions.empty() ? deeperReason : refusal->reason});
    return false;
  }

  std::vector<Problem> problems;

 private:
  bool lower(Node& node, const Refusal& refusal, Message& deeperReason) {
    const bool isQuantized = touchesQuantized(node);
    for (const Lowering* rule : candidatesFor(node.op(), refusal.limit)) {
      if (isQuantized && !rule->isExact) continue;
      if (deadEnds_ > mostDeadEnds) break;
      const size_t known = problems.size();
      if (attempt(*rule, node, refusal)) return true;
      if (problems.size() == known) continue;
      ++deadEnds_;
      if (deeperReason.mentions.empty()) deeperReason = problems[known].reason;
      problems.resize(known);
    }
    return false;
  }

  bool attempt(const Lowering& rule, Node& node, const Refusal& refusal) {
    Staging staging(node);
    Values results;
    try {
      results = rule.apply(staging.builder(), node, refusal);
    } catch (const Error& error) {
      if (!error.blamesModel()) throw;
      problems.push_back({node.origin, error.message});
    }
    if (results.empty()) return false;
    const std::vector<Node*> nodes = staging.nodesFor(results);
    const auto isUnsettled = [&](const Node* added) {
      const Verdict verdict = &added->op().kind() == &node.op().kind() ? target_.verdictOn(*added) : std::nullopt;
      return verdict && verdict->limit == refusal.limit;
    };
    if (rule.mustSettle && std::ranges::any_of(nodes, isUnsettled)) return false;
    if (!std::ranges::all_of(nodes, [this](Node* added) { return legalise(*added); })) return false;
    staging.commit(results, rule.name);
    return true;
  }

  const Target& target_;
  std::vector<const Node*> open_;  // the nodes whose lowering is under way, outermost first
  int deadEnds_ = 0;
};

}  // namespace

std::vector<Problem> legalise(Graph& graph, const Target& target) {
  Legaliser legaliser(target);
  legaliser.legalise(graph);
  return std::move(legaliser.problems);
}

std::vector<Problem> legalise(Node& node, const Target& target) {
  Legaliser legaliser(target);
  legaliser.legalise(node);
  return std::move(legaliser.problems);
}

}  // namespace ferry
