#include "passes/simplify.h"

#include "passes/duplicates.h"
#include "rewrite/rule.h"
#include "tables/fusions.h"
#include "tables/simplifications.h"

namespace ferry {
namespace {

void settle(Graph& graph, std::span<const Rule> rules, const Target* target) {
  constexpr int mostRounds = 4;
  removeDuplicates(graph);
  for (int round = 0; round < mostRounds; ++round)
    if (!applyRules(graph, rules, target) || !removeDuplicates(graph)) return;
}

const std::vector<Rule>& simplifications() {
  static const std::vector<Rule> rules = everySimplification();
  return rules;
}

}  // namespace

void simplify(Graph& graph, const Target* target) { settle(graph, simplifications(), target); }

void fuse(Graph& graph, const Target& target) {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all = everyFusion();
    all.insert(all.begin(), simplifications().begin(), simplifications().end());
    return all;
  }();
  settle(graph, rules, &target);
}

}  // namespace ferry
