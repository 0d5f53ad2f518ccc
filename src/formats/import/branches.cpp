#include "formats/import/branches.h"

#include <algorithm>

namespace ferry {
namespace {

constexpr size_t mostTried = 32;  // each costs two translations of the model

// A node that is translated several times, as in a loop, may take a different side each time.
const Branching* onlyTranslationOf(const ListedNode* node, const Translated& translated) {
  if (std::ranges::count(translated.branchings, node, &Branching::node) != 1) return nullptr;
  return &*std::ranges::find(translated.branchings, node, &Branching::node);
}

bool cannotRun(const ListedNode* node, const Translated& translated) {
  const Branching* branching = onlyTranslationOf(node, translated);
  return branching &&
         (translated.invalidRegions.contains(branching->region) || translated.invalidRegions.contains(outermostRegion));
}

}  // namespace

BranchChoices liveSides(const std::function<Translated(const BranchChoices&)>& translateWith,
                        std::optional<Problem>& limitation) {
  BranchChoices choices;
  std::set<const ListedNode*> tried;
  for (Translated current = translateWith(choices);;) {
    const auto next = std::ranges::find_if(current.branchings, [&](const Branching& branching) {
      return branching.leavesRankOpen && !tried.contains(branching.node);
    });
    if (next == current.branchings.end()) return choices;
    if (tried.size() == mostTried) {
      limitation = {next->origin, message("its sides differ in rank, and we settle only the first ", mostTried,
                                          " such branches; ", option("inputShapes"), " settles them all")};
      return choices;
    }
    const ListedNode* node = next->node;
    tried.insert(node);
    const auto taking = [&](bool side) {
      BranchChoices trial = choices;
      trial[node] = side;
      return translateWith(trial);
    };
    Translated ifTrue = taking(true);
    Translated ifFalse = taking(false);
    const bool isFalseDead = cannotRun(node, ifFalse);
    if (isFalseDead == cannotRun(node, ifTrue)) continue;
    choices[node] = isFalseDead;
    current = std::move(isFalseDead ? ifTrue : ifFalse);
  }
}

}  // namespace ferry
