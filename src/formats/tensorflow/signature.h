// Which tensors are a model's inputs and outputs.
#pragma once

#include "formats/tensorflow/listing.h"

namespace ferry::tf {
class SignatureDef;
}  // namespace ferry::tf

namespace ferry::tensorflow {

// Those of the signature, in order of name. If it is empty, the outputs are found from the graph.
Ends endsOf(const tf::SignatureDef& signature, Program& program, const ImportOptions& options);

}  // namespace ferry::tensorflow
