// The calls of layers, and how one becomes a node of a listing.
#pragma once

#include <map>

#include "base/unique_names.h"
#include "formats/keras/layers/table.h"

namespace ferry::keras {

// A tensor as it flows from layer to layer.
struct Flow {
  TensorId mask() const { return *sharedMask; }

  TensorId id = absent;
  std::shared_ptr<TensorId> sharedMask = std::make_shared<TensorId>(absent);
  std::optional<DType> half;  // its type under a 16-bit policy
};
using Flows = std::vector<Flow>;

// One call of a layer.
struct Call {
  std::string name;
  Arguments arguments;
  Flows flows;  // an argument's `operand` counts in these
  size_t outputCount = 1;
};

Argument tensorArgument(size_t operand);
Call callOn(std::string name, Flows flows, const Arguments& others = {});
// The tensors in one argument.
Flows flowsIn(const Call& call, std::string_view name);

class NodeAdder {
 public:
  NodeAdder(std::shared_ptr<const ParsedModel> saved, Listing& listing) : saved_(std::move(saved)), listing_(listing) {}

  const Version& version() const { return saved_->version; }
  TensorId addTensor(const std::string& name);
  // The node's inputs are the call's tensors, then their masks if it reads those, then the layer's weights. A node
  // whose op is "Mask" reads the masks and has no weights.
  Flows addNode(const Layer& layer, const std::string& op, Call call, Respeller<Reading> read);

 private:
  const std::vector<TensorId>& weightsOf(const Layer& layer, const std::string& name);

  std::shared_ptr<const ParsedModel> saved_;
  Listing& listing_;
  UniqueNames names_;
  std::map<const Layer*, std::vector<TensorId>> weights_;
};

}  // namespace ferry::keras
