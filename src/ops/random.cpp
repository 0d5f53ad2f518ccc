#include "ops/random.h"

namespace ferry {

std::vector<Op> randomOps() { return {RandomUniform()}; }

}  // namespace ferry
