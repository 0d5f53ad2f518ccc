// A lookup table is filled once, by an op that runs when the model is loaded and that no output depends on. So each
// lookup is given that op's keys and values in place of the table's handle.
#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/placeholders.h"
#include "formats/tensorflow/structure.h"

namespace ferry::tensorflow {
namespace {

bool isTable(const Step& step) { return step.is("HashTable HashTableV2"); }
bool fillsTable(const Step& step) {
  return step.is("InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2");
}
bool readsTable(const Step& step) {
  return step.is("LookupTableFind LookupTableFindV2 LookupTableSize LookupTableSizeV2");
}

// Nodes with one shared name stand for one table.
std::string identityOf(const Step& table) {
  const std::string& shared = table.attributes["shared_name"].s();
  return shared.empty() ? table.name : text(table.attributes["container"].s(), " ", shared);
}

bool mayFillTable(const Step& step) {
  const auto takes = [&](bool (*isOfKind)(const Step&)) {
    return std::ranges::any_of(step.inputs, [&](Port input) { return isOfKind(*withoutIdentities(input).step); });
  };
  return fillsTable(step) || (step.is("StatefulPartitionedCall") && takes(isTable) && !takes(isPlaceholder));
}

class Binder {
 public:
  using Tables = std::map<Port, const Step*>;  // from a handle to its table

  Binder(Program& program, const Region& main) {
    Region loading = main;
    std::ranges::copy_if(program.graphSteps(), std::back_inserter(loading.effects),
                         [](const Step* step) { return mayFillTable(*step); });
    expandFunctions(program, loading);
    for (const Step* step : stepsOf(loading))
      if (const Step* table = fillsTable(*step) ? withoutIdentities(step->input(0)).step : nullptr;
          table && isTable(*table))
        contents_.emplace(identityOf(*table), Ports{step->input(1), step->input(2)});
  }

  // `tables` has the region's parameters that are handles. Gives all handles in the region.
  Tables bind(const Region& region, Tables tables) {
    for (Step* step : stepsOf(region)) {
      if (isTable(*step)) tables[{step}] = step;
      for (int index = 0; index < std::ssize(step->inputs); ++index)
        if (const std::optional<Port> source = handedOn({step, index}); source && tables.contains(*source))
          tables[{step, index}] = tables.at(*source);
      for (const Region& inner : step->regions) bindNested(*step, inner, tables);
      if (readsTable(*step) && bound_.insert(step).second) bindLookup(*step, tables);
    }
    return tables;
  }

 private:
  void bindNested(Step& step, const Region& region, Tables& outer) {
    const size_t first = step.inputs.size() - region.parameters.size();
    Tables given;
    for (size_t i = 0; i < region.parameters.size(); ++i)
      if (const auto found = outer.find(step.inputs[first + i]); found != outer.end())
        given[region.parameters[i]] = found->second;
    const Tables inner = bind(region, given);
    if (!step.isLoop() || &region != &step.regions[1]) return;
    for (size_t i = 0; i < region.parameters.size(); ++i) {
      const auto before = given.find(region.parameters[i]);
      if (before == given.end()) continue;
      const auto after = inner.find(region.results[i]);
      if (after == inner.end() || after->second != before->second)
        step.problem = "it changes which lookup table it uses";
      outer[{&step, static_cast<int>(i)}] = before->second;
    }
  }

  void bindLookup(Step& lookup, const Tables& tables) const {
    const auto table = tables.find(lookup.input(0));
    const auto contents = table == tables.end() ? contents_.end() : contents_.find(identityOf(*table->second));
    lookup.inputs.erase(lookup.inputs.begin());
    if (contents == contents_.end())
      lookup.problem = "its table can change, or is not filled from constants in the graph";
    else
      lookup.inputs = joined(contents->second, lookup.inputs);
  }

  std::map<std::string, Ports> contents_;  // keys and values
  std::set<const Step*> bound_;            // regions may share a step
};

}  // namespace

void bindTables(Program& program, const Region& main) {
  if (std::ranges::any_of(allStepsOf(main), [](const Step* step) { return readsTable(*step); }))
    Binder(program, main).bind(main, {});
}

}  // namespace ferry::tensorflow
