// A model in the IR, between its reader and its writer.
#pragma once

#include "formats/import/listing.h"
#include "passes/legalise.h"

namespace ferry {

struct SourceNode {
  std::string name;
  std::string op;
};

struct State {
  std::string name;
  Constant initial;
};

struct Signature {
  std::string key;  // empty if the source has none
  std::unique_ptr<Graph> graph;
  std::vector<std::string> inputNames;
  std::vector<std::string> outputNames;
  // Only for a writer that keeps state. Their values before and after a run follow the named inputs and outputs.
  std::vector<State> states;
};

struct Model {
  std::vector<Signature> signatures;
  std::vector<SourceNode> sourceNodes;  // what an Origin counts in
  Annotations annotations;
  // A model with problems cannot be written; its graphs hold the parts that could be translated.
  std::vector<Problem> problems;
};

}  // namespace ferry
