#include "passes/legalise.h"

#include <algorithm>

#include "base/error.h"
#include "base/trace.h"
#include "ir/core_ops.h"
#include "passes/narrow/narrow.h"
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
  // A loop may look just like the one around it.
  const auto nestedGraphs = [](const auto& subgraph) { return withSubgraphs(*subgraph).size(); };
  return a.op() == b.op() && std::ranges::equal(a.subgraphs, b.subgraphs, {}, nestedGraphs, nestedGraphs) &&
         std::ranges::equal(a.inputs(), b.inputs(), areAlike) && std::ranges::equal(a.outputs(), b.outputs(), areAlike);
}

bool hasOtherWayOut(const Message& reason, const Message& other) {
  const auto optionOf = [](const Message::Mention& mention) { return mention.wayOut.option; };
  return std::ranges::any_of(reason.mentions, [&](const Message::Mention& mention) {
    return !std::ranges::contains(other.mentions, optionOf(mention), optionOf);
  });
}

class Legaliser {
 public:
  Legaliser(const Target& target, ValueRanges& ranges, bool meetsDevice)
      : target_(target), ranges_(ranges), meetsDevice_(meetsDevice) {}

  bool legalise(Graph& graph) {
    bool isLegal = true;
    for (Node* node : graph.nodes()) isLegal &= legalise(*node);
    for (Node* node : graph.nodes()) graph.eraseIfDead(node);
    return isLegal;
  }

  bool legalise(Node& node) {
    const Verdict refusal = verdictOn(node);
    if (!refusal) return legaliseSubgraphs(node);
    const bool isCycle = std::ranges::any_of(open_, [&](const Node* outer) { return poseSameProblem(*outer, node); });
    if (open_.empty()) deadEnds_ = 0;
    Message deeperReason;
    if (!isCycle && open_.size() < mostDepth) {
      open_.push_back(&node);
      const bool isLowered = lower(node, *refusal, deeperReason);
      open_.pop_back();
      if (isLowered) return true;
    }
    if (refusal->severity == Severity::Slow) return legaliseSubgraphs(node);

    // The first reason says most, unless a deeper one shows the user another way out.
    Message reason = hasOtherWayOut(deeperReason, refusal->reason) ? deeperReason : refusal->reason;
    if (open_.empty() && deadEnds_ > mostDeadEnds)
      reason.words += text(" (the search for another form stopped after ", mostDeadEnds, " dead ends)");
    trace("  no form of ", node.op().label(), " at depth ", open_.size(), ": ", refusal->reason.plain());
    if (open_.size() == mostDepth) trace("the search for another form turns back at a depth of ", mostDepth);
    problems.push_back({node.origin, reason});
    return false;
  }

  std::vector<Problem> problems;

 private:
  bool legaliseSubgraphs(const Node& node) {
    bool isLegal = true;
    for (const auto& subgraph : node.subgraphs) isLegal &= legalise(*subgraph);
    return isLegal;
  }

  Verdict verdictOn(const Node& node) const {
    Verdict refusal = target_.verdictOn(node);
    return refusal && refusal->severity == Severity::Device && !meetsDevice_ ? std::nullopt : std::move(refusal);
  }

  bool lower(Node& node, const Refusal& refusal, Message& deeperReason) {
    const bool isQuantized = touchesQuantized(node);
    for (const Lowering* rule : candidatesFor(node.op(), refusal.limit)) {
      if (isQuantized && !rule->isExact) continue;
      if (deadEnds_ > mostDeadEnds) break;
      const size_t known = problems.size();
      if (attempt(*rule, node, refusal)) return true;
      if (problems.size() == known) continue;
      ++deadEnds_;
      if (hasOtherWayOut(problems[known].reason, deeperReason)) deeperReason = problems[known].reason;
      problems.resize(known);
    }
    return false;
  }

  Values apply(const Lowering& rule, Builder& b, const Node& node, const Refusal& refusal) {
    if (const auto* plain = std::get_if<Lowering::Apply>(&rule.apply)) return (*plain)(b, node, refusal);
    return std::get<Lowering::ApplyInRange>(rule.apply)(b, node, refusal, ranges_);
  }

  bool attempt(const Lowering& rule, Node& node, const Refusal& refusal) {
    Staging staging(node);
    Values results;
    try {
      results = apply(rule, staging.builder(), node, refusal);
    } catch (const Error& error) {
      if (!error.blamesModel()) throw;
      problems.push_back({node.origin, error.message});
    }
    if (results.empty()) return false;
    const std::vector<Node*> nodes = staging.nodesFor(results);
    const auto isUnsettled = [&](const Node* added) {
      const Verdict verdict = &added->op().kind() == &node.op().kind() ? verdictOn(*added) : std::nullopt;
      return verdict && verdict->limit == refusal.limit;
    };
    if (rule.mustSettle && std::ranges::any_of(nodes, isUnsettled)) return false;
    if (!std::ranges::all_of(nodes, [this](Node* added) { return legalise(*added); })) return false;
    staging.commit(results, rule.name);
    for (Value* result : node.outputs()) ranges_.carryOver(result, result->current());
    return true;
  }

  const Target& target_;
  ValueRanges& ranges_;
  bool meetsDevice_;
  std::vector<const Node*> open_;  // the nodes whose lowering is under way, outermost first
  int deadEnds_ = 0;
};

}  // namespace

std::vector<Problem> legalise(Graph& graph, const Target& target, Narrowing narrowing) {
  ValueRanges ranges(graph, narrowing);
  narrowWideTypes(graph, target, ranges);
  // Meeting a required limit can bring a node within reach of the device's, so there is a second round.
  for (int round = 0; round < 2; ++round) {
    if (Legaliser(target, ranges, /*meetsDevice=*/true).legalise(graph)) break;
    Legaliser required(target, ranges, /*meetsDevice=*/false);
    if (!required.legalise(graph)) return std::move(required.problems);
  }
  return {};
}

std::vector<Problem> legalise(Node& node, const Target& target) {
  ValueRanges ranges;
  Legaliser legaliser(target, ranges, /*meetsDevice=*/false);
  legaliser.legalise(node);
  return std::move(legaliser.problems);
}

}  // namespace ferry
