#include "ops/random.h"

namespace ferry {

void RandomUniform::fields(Fields& field) {
  field("shape", shape);
  field("stream", stream);
}

std::vector<Op> randomOps() { return {RandomUniform()}; }

}  // namespace ferry
