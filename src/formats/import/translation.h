// Translates one listing, node by node, and records the nodes that fail instead of stopping at the first.
#pragma once

#include <set>

#include "formats/import/importer.h"

namespace ferry {

// For branching nodes, the side that is taken for granted.
using BranchChoices = std::map<const ListedNode*, bool>;

// Numbers the graph that a node is built in. The nodes of one region run together or not at all.
using RegionId = int;
constexpr RegionId outermostRegion = 0;

// One translation of a node that branches on sizes.
struct Branching {
  const ListedNode* node;
  Origin origin;
  RegionId region;
  bool leavesRankOpen = false;
};

struct Translated {
  Signature signature;
  std::vector<Branching> branchings;
  std::set<RegionId> invalidRegions;  // those with a node that breaks its format's rules
};

// Source nodes, problems and warnings are added to `model`.
Translated translate(Listing& listing, const Types& inputs, const ImportOptions& options, Model& model,
                     const BranchChoices& choices = {});

}  // namespace ferry
