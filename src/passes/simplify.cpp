#include "passes/simplify.h"

#include "base/trace.h"
#include "passes/duplicates.h"
#include "rewrite/library.h"

namespace ferry {
namespace {

// Merging duplicates can complete a pattern, and a rule can make duplicates.
void settle(Graph& graph, std::span<const Rule> rules, const Target* target) {
  constexpr int mostRounds = 4;
  removeDuplicates(graph);
  for (int round = 0; round < mostRounds; ++round)
    if (!applyRules(graph, rules, target) || !removeDuplicates(graph)) return;
  trace("simplifying stops at its cap of ", mostRounds, " rounds");
}

}  // namespace

void simplify(Graph& graph, const Target* target) { settle(graph, simplifications(), target); }

void fuse(Graph& graph, const Target& target) { settle(graph, simplificationsAndFusions(), &target); }

}  // namespace ferry
