// PyTorch exports squeeze(axis) as a branch on whether that size is 1. Its sides differ in rank, which leaves the rank
// of its result open, and few ops can be converted without one.
#pragma once

#include "formats/import/translation.h"

namespace ferry {

// Finds the sides that the source cannot run with, and gives the other side of each such branch. A side is dead only if
// it makes a node invalid that runs whenever the branch does. `limitation` is set if there were too many to try.
BranchChoices liveSides(const std::function<Translated(const BranchChoices&)>& translateWith,
                        std::optional<Problem>& limitation);

}  // namespace ferry
