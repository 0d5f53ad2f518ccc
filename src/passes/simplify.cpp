#include "passes/simplify.h"

#include "passes/duplicates.h"
#include "rewrite/rule.h"
#include "tables/fusions.h"
#include "tables/simplifications.h"

namespace ferry {

void simplify(Graph& graph, const Target* target) {
  constexpr int mostRounds = 4;
  static const std::vector<Simplification> rules = everySimplification();
  removeDuplicates(graph);
  for (int round = 0; round < mostRounds; ++round)
    if (!applyRules(graph, rules, target) || !removeDuplicates(graph)) return;
}

void fuse(Graph& graph, const Target& target) {
  static const std::vector<Fusion> rules = everyFusion();
  if (applyRules(graph, rules, &target)) removeDuplicates(graph);
}

}  // namespace ferry
