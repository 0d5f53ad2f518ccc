#include "api/adaptation.h"

#include "api/problems.h"
#include "base/error.h"
#include "passes/layout/layout.h"
#include "passes/legalise.h"
#include "passes/simplify.h"

namespace ferry {
namespace {

// A size that is not fixed is the one refusal that is thrown.
std::optional<Problem> unmetPreference(const Node& node, const Writer& writer) {
  try {
    Verdict refusal = writer.preferred()->verdictOn(node);
    if (!refusal || refusal->isAdvice) refusal = writer.judgeLeftover(node);
    return refusal ? std::optional(Problem{node.origin, refusal->reason}) : std::nullopt;
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return Problem{node.origin, error.message};
  }
}

// Meets the preferred limits where it can, and gives what breaks the writer's own. Those come last, since a node's
// verdict can depend on what has become of its neighbours.
std::vector<Problem> legaliseFor(Graph& graph, const Writer& writer) {
  std::vector<Problem> problems;
  for (int round = 0; round < (writer.preferred() ? 2 : 1) && problems.empty(); ++round) {
    const bool isSettled = writer.preferred() && legalise(graph, *writer.preferred()).empty();
    problems = legalise(graph, writer);
    if (isSettled) break;
  }
  return problems;
}

std::vector<Problem> adapt(Graph& graph, const Writer& writer) {
  const Target& target = writer.strictest();
  if (std::vector<Problem> problems = legaliseFor(graph, writer); !problems.empty()) return problems;
  simplify(graph, &target);
  minimiseTransposes(graph, target);
  fuse(graph, target);
  // Layout adds nodes, and folding gives others constants that they may not take.
  return legaliseFor(graph, writer);
}

}  // namespace

void adapt(Model& model, const Writer& writer) {
  for (Signature& signature : model.signatures) {
    std::vector<std::string> states;
    for (const State& state : signature.states) states.push_back(state.name);
    if (!states.empty() && !writer.keepsState())
      model.problems.push_back(
          {.reason = message("it keeps state between runs (", enumerate(states, 3), "), which this format cannot. ",
                             "Add ", option("state", "expose"), " to pass it in and out, or ", option("state", "reset"),
                             " to start afresh at each run")});
    for (Problem& problem : adapt(*signature.graph, writer)) model.problems.push_back(std::move(problem));
  }
}

void checkPreferences(Model& model, const Writer& writer, const Profile& profile) {
  if (!writer.preferred() || !model.problems.empty()) return;
  std::vector<Problem> unmet;
  for (const Signature& signature : model.signatures)
    for (const Graph* graph : withSubgraphs(*signature.graph))
      for (const Node* node : graph->nodes())
        if (const std::optional<Problem> problem = unmetPreference(*node, writer)) unmet.push_back(*problem);
  if (profile.hasNoFallback)
    model.problems = std::move(unmet);
  else
    for (const ProblemGroup& group : groupProblems(unmet, model)) model.annotations.warnings.push_back(describe(group));
}

}  // namespace ferry
