#include "api/pipeline.h"

#include <algorithm>

#include "base/error.h"
#include "passes/simplify.h"

namespace ferry {
namespace {

bool editsEnds(const Options& options) {
  const ImportOptions& import = options.import;
  return !import.inputShapes.empty() || !import.dims.empty() || !import.inputs.empty() || !import.outputs.empty() ||
         !import.bypass.empty() || !import.rename.empty() || !options.ioLayouts.empty();
}

void adapt(Graph& graph, const Target& target, std::vector<Problem>& problems) {
  simplify(graph);
  for (Problem& problem : legalise(graph, target)) problems.push_back(std::move(problem));
  if (!problems.empty()) return;
  simplify(graph, &target);
  fuse(graph, target);
  // A node that was acceptable may not be so with the constants that folding has given it since.
  problems = legalise(graph, target);
}

}  // namespace

void chooseSignatures(ListedModel& listed, const Options& options, bool keepsSeveral) {
  auto& signatures = listed.signatures;
  const std::string& asked = options.import.signature;
  if (asked.empty() && (signatures.size() == 1 || (keepsSeveral && !editsEnds(options)))) return;
  std::vector<std::string> keys;
  for (const auto& signature : signatures) keys.push_back(signature->name);
  const auto chosen = std::ranges::find(keys, asked.empty() ? "serving_default" : asked);
  if (chosen == keys.end())
    badUsage(asked.empty() ? "the model has several signatures" : "the model has no signature named ", asked,
             "; choose with --signature from ", enumerate(keys));
  const std::shared_ptr<Listing> kept = signatures[chosen - keys.begin()];
  if (asked.empty())
    listed.annotations.warnings.push_back(
        text("of the signatures ", enumerate(keys), ", only ", kept->name, " is converted"));
  signatures = {kept};
}

Model load(ListedModel& listed, const Options& options) {
  Model model = importModel(listed, options.import);
  return model;
}

void adapt(Model& model, const Writer& writer) {
  for (Signature& signature : model.signatures) {
    std::vector<std::string> states;
    for (const State& state : signature.states) states.push_back(state.name);
    if (!states.empty() && !writer.keepsState())
      model.problems.push_back(
          {.reason = text("it keeps state between runs (", enumerate(states, 3), "), which this format cannot. ",
                          "Add --state expose to pass it in and out, or --state reset to start afresh at each run")});
    adapt(*signature.graph, writer, model.problems);
  }
}

}  // namespace ferry
