// The two ways in which a file keeps state between runs. A fused layer updates a tensor that is marked as a variable,
// in place. Any other state is a resource, which operators read and assign and a subgraph of its own initialises.
#pragma once

#include <map>

#include "formats/tflite/write/subgraph_writer.h"

namespace ferry::tflite {

// For a fused layer, whether each state can be such a tensor: it starts afresh at each run and is not read back, or it
// is one of the model's states and nothing else touches it. True of any other node.
bool canHoldStates(const Node& node, bool modelKeepsState);

class StateWriter {
 public:
  explicit StateWriter(const Model& model);

  // Before a signature's nodes are emitted, and after.
  void read(SubgraphWriter& out, const Signature& signature);
  void assign(SubgraphWriter& out, const Signature& signature);

 private:
  int32_t writeInitialiser(FileWriter& file) const;

  std::map<std::string, const State*> resources_;  // signatures share them by name
  std::optional<int32_t> initialiser_;
  std::map<size_t, TensorIndex> handles_;  // of the current signature, by the index of the state
};

}  // namespace ferry::tflite
