// Turns what the importer and the legaliser could not do into one message in the user's names.
#pragma once

#include "base/error.h"
#include "formats/model.h"

namespace ferry {

// The nodes of one op that fail for one reason.
struct ProblemGroup {
  std::string op;
  Message reason;
  std::vector<std::string> nodes;
};

std::vector<ProblemGroup> groupProblems(const std::vector<Problem>& problems, const Model& model);

// "Conv, 2 nodes (a, b): the reason"
Message describe(const ProblemGroup& group);

// For a model with problems: lists them all, and where the model could be cut.
Error refusalOf(const Model& model, const ListedModel& listed, const std::string& headline);

}  // namespace ferry
