// Lists the nodes of one graph. Names are local to it.
#pragma once

#include "formats/pytorch/variables.h"

namespace ferry::pytorch {

class GraphLister {
 public:
  // A graph that is inlined shares the listing and the variables of the one around it, and has a prefix for its names.
  GraphLister(std::shared_ptr<const Program> program, const Json& graph, Listing& listing, Variables& variables,
              std::string prefix = "");

  std::vector<Item> itemsIn(const Json& argument, std::string_view kind = "") const {
    return itemsOf(argument, metas_, kind);
  }
  // A new tensor, and a variable of the item's name that holds it.
  Variable& define(const Item& item);
  Variable& variableOf(const Item& item) const;
  void addNodes();

 private:
  TensorId addTensor(const Item& item);
  void addNode(const std::shared_ptr<Call>& call);
  void inlineGraph(const Call& call, const Json& argument);
  std::shared_ptr<Listing> listSubgraph(const Json& argument) const;
  std::vector<Variable*> sideEffectsOf(const Call& call) const;

  std::shared_ptr<const Program> program_;
  const Json& graph_;
  Listing& listing_;
  Variables& variables_;
  std::string prefix_;
  Metas metas_;
  std::map<std::string_view, Variable*> names_;
  std::set<std::string_view> used_;
};

}  // namespace ferry::pytorch
