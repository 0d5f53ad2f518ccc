// Translates one listing, node by node, and records the nodes that fail instead of stopping at the first.
#pragma once

#include "formats/import/importer.h"

namespace ferry {

// For branching nodes, the side that is taken for granted.
using BranchChoices = std::map<const ListedNode*, bool>;

struct Translated {
  Signature signature;
  // The branching nodes whose condition is about sizes, and whose sides differ in rank.
  std::vector<const ListedNode*> openBranches;
};

// Source nodes, problems and warnings are added to `model`.
Translated translate(Listing& listing, const ImportOptions& options, Model& model, const BranchChoices& choices = {});

}  // namespace ferry
