// Lists a file's subgraphs. The file updates variables in place; a listing gives each new value a tensor of its own.
#pragma once

#include <map>
#include <set>

#include "formats/import/importer.h"
#include "formats/tflite/read/flex.h"

namespace ferry::tflite {

class SubgraphReader {
 public:
  SubgraphReader(std::shared_ptr<const LiteFile> file, const OperatorReaders& readers);

  // A graph that the user runs. Only such a graph can have states.
  std::shared_ptr<Listing> listEntry(int64_t index);

  // For each operator of the first subgraph that the file records them of.
  std::map<int64_t, std::vector<std::string>> origins;

 private:
  enum class Role : uint8_t { Entry, Nested, Initialiser };
  class Lister;

  std::shared_ptr<Listing> list(int64_t index, Role role);
  std::shared_ptr<Listing> listNested(int64_t index);
  std::shared_ptr<Listing> initialiseResources(int64_t index);

  std::shared_ptr<const LiteFile> file_;
  const OperatorReaders& readers_;
  FlexOperators flex_;
  std::map<int64_t, std::shared_ptr<Listing>> nested_;
  Ints open_;  // the subgraphs that are being listed, outermost first
  std::map<int64_t, std::shared_ptr<Listing>> initialisers_;
  std::map<std::string, Constant> firstValues_;  // of resources, by name
  std::set<std::string> changing_;               // the resources that something but an initialiser assigns
};

}  // namespace ferry::tflite
