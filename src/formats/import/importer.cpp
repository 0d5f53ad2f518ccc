#include "formats/import/importer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/import/ends.h"
#include "formats/import/translation.h"

namespace ferry {
namespace {

// PyTorch exports squeeze(axis) as a branch on whether that size is 1, which leaves the rank open. Where one side
// makes a later node invalid, the source cannot run with it either, so the other is the only one to convert.
BranchChoices forcedChoices(Listing& listing, const ImportOptions& options) {
  constexpr size_t mostTried = 32;
  BranchChoices forced;
  std::vector<const ListedNode*> open;
  const auto faultsWith = [&](const BranchChoices& choices) {
    Model scratch;
    for (const ListedNode* node : translate(listing, options, scratch, choices).openBranches)
      if (choices == forced && std::ranges::count(open, node) == 0) open.push_back(node);
    return std::ranges::count(scratch.problems, true, &Problem::isInvalid);
  };
  auto faults = faultsWith(forced);
  for (size_t i = 0; i < std::min(open.size(), mostTried); ++i) {
    const auto isSound = [&](bool side) {
      BranchChoices tried = forced;
      tried[open[i]] = side;
      return faultsWith(tried) <= faults;
    };
    const bool side = isSound(true);
    if (side == isSound(false)) continue;
    forced[open[i]] = side;
    faults = faultsWith(forced);
  }
  return forced;
}

Signature importSignature(Listing& listing, const ImportOptions& options, Model& model) {
  cut(listing, options, [&] {
    Model scratch;
    translate(listing, options, scratch);
  });
  if (listing.outputs.empty() && listing.states.empty()) invalid("the model has no outputs");
  checkShapeOptions(listing, options);
  for (ListedTensor& tensor : listing.tensors) tensor.inferred.reset();

  const size_t earlierProblems = model.problems.size();
  Translated translated = translate(listing, options, model);
  if (!translated.openBranches.empty()) {
    model.problems.resize(earlierProblems);
    translated = translate(listing, options, model, forcedChoices(listing, options));
  }
  rename(translated.signature, options.rename);
  return std::move(translated.signature);
}

}  // namespace

Model importModel(ListedModel& listed, const ImportOptions& options) {
  Model model{.annotations = listed.annotations};
  for (const auto& listing : listed.signatures) model.signatures.push_back(importSignature(*listing, options, model));
  return model;
}

}  // namespace ferry
