#include "api/metadata.h"

#include <algorithm>

#include "formats/kit/writer.h"

namespace ferry {
namespace {

// False if the entry cannot be made true of the model.
bool bringUpToDate(Metadata& entry, const std::set<EndChange>& changes, const Revision& revision) {
  if (std::ranges::any_of(changes, [&](EndChange change) { return entry.voidedBy.contains(change); })) return false;
  if (entry.revise && !changes.empty()) entry.content = entry.revise(revision);
  return entry.content != nullptr;
}

}  // namespace

std::vector<Element> elementsOfEnds(const Model& model) {
  const Graph& graph = *model.signatures.at(0).graph;
  std::vector<Element> elements;
  for (const Value* end : joined(graph.inputs(), graph.outputs())) elements.push_back(end->element());
  return elements;
}

void carryMetadata(Model& model, const std::vector<Element>& imported, const Writer& writer, const PixelScale& pixels) {
  Annotations& annotations = model.annotations;
  std::set<EndChange>& changes = annotations.endChanges;
  if (elementsOfEnds(model) != imported) changes.insert(EndChange::Values);
  const Revision revision{*model.signatures[0].graph, pixels, annotations.warnings};

  std::vector<Metadata> carried;
  std::vector<std::string> homeless;
  std::vector<std::string> stale;
  for (Metadata& entry : annotations.metadata) {
    if (!writer.holdsMetadata(entry))
      homeless.push_back(entry.name);
    else if (!bringUpToDate(entry, changes, revision))
      stale.push_back(entry.name);
    else
      carried.push_back(std::move(entry));
  }
  annotations.metadata = std::move(carried);

  const auto warn = [&](const std::vector<std::string>& names, const char* fate) {
    if (!names.empty()) annotations.warnings.emplace_back(text("the metadata ", enumerate(names), fate));
  };
  warn(homeless, " is dropped: this format has no place for it");
  warn(stale, " is dropped: it describes the inputs and outputs as they were");

  const bool takesOtherData = changes.contains(EndChange::Meaning) || changes.contains(EndChange::Layout) ||
                              changes.contains(EndChange::Values);
  std::vector<std::string> freeForm;
  for (const Metadata& entry : annotations.metadata)
    if (takesOtherData && entry.voidedBy.empty() && !entry.revise) freeForm.push_back(entry.name);
  warn(freeForm, " follows no convention that we know, and is kept as it is although the inputs or outputs changed");
}

}  // namespace ferry
