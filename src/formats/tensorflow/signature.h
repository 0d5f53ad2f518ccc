// Which tensors are a model's inputs and outputs.
#pragma once

#include "formats/tensorflow/listing.h"

namespace ferry::tf {
class SignatureDef;
}  // namespace ferry::tf

namespace ferry::tensorflow {

enum class EndOrder : uint8_t {
  ByName,   // for protobuf, whose maps have no order of their own
  AsListed  // for TensorFlow.js, whose apps index the inputs and outputs in the order of the JSON
};

// Those of the signature, in order of name. If it is empty, the outputs are found from the graph.
Ends endsOf(const tf::SignatureDef& signature, Program& program, const ImportOptions& options,
            EndOrder order = EndOrder::ByName);

}  // namespace ferry::tensorflow
