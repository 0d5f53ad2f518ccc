#include "formats/import/importer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/import/branches.h"
#include "formats/import/ends.h"
#include "formats/import/named_axes.h"
#include "formats/import/translation.h"

namespace ferry {
namespace {

// Translates a listing as often as it takes to settle its axes and branches. Only the last attempt's problems count.
class Attempts {
 public:
  Attempts(Listing& listing, const ImportOptions& options, Model& model)
      : listing_(listing), options_(options), model_(model), axes_(inputTypes(listing, options)) {}

  Signature run() {
    Translated translated = withLiveBranches();
    while (axes_.mergeTiedAxes(*translated.signature.graph)) translated = withLiveBranches();
    // Some ops can be converted only if axes with one name are equal, as the formats promise that they are.
    if (hasProblems() && axes_.mergeAll()) translated = withLiveBranches();
    return std::move(translated.signature);
  }

 private:
  bool hasProblems() const { return model_.problems.size() > earlierProblems_; }

  Translated attempt(const BranchChoices& choices) {
    model_.problems.resize(earlierProblems_);
    return translate(listing_, axes_.inputTypes(), options_, model_, choices);
  }

  Translated withLiveBranches() {
    if (Translated translated = attempt({}); std::ranges::none_of(translated.branchings, &Branching::leavesRankOpen))
      return translated;
    std::optional<Problem> limitation;
    Translated translated = attempt(liveSides([&](const BranchChoices& trial) { return attempt(trial); }, limitation));
    if (limitation && hasProblems()) model_.problems.push_back(*limitation);
    return translated;
  }

  Listing& listing_;
  const ImportOptions& options_;
  Model& model_;
  NamedAxes axes_;
  size_t earlierProblems_ = model_.problems.size();
};

Signature importSignature(Listing& listing, const ImportOptions& options, Model& model) {
  cut(listing, options, [&] {
    Model scratch;
    translate(listing, inputTypes(listing, options), options, scratch);
  });
  if (listing.outputs.empty() && listing.states.empty()) invalid("the model has no outputs");
  checkShapeOptions(listing, options);
  for (ListedTensor& tensor : listing.tensors) tensor.inferred.reset();

  Signature signature = Attempts(listing, options, model).run();
  rename(signature, options.rename);
  return signature;
}

}  // namespace

Model importModel(ListedModel& listed, const ImportOptions& options) {
  Model model{.annotations = listed.annotations};
  for (const auto& listing : listed.signatures) model.signatures.push_back(importSignature(*listing, options, model));
  return model;
}

}  // namespace ferry
