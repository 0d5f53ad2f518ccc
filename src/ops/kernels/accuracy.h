#pragma once

#include <cstdint>

namespace ferry {

// Statistics of a tensor need fewer digits of it, which quicker kernels can give.
enum class Accuracy : uint8_t {
  Full,
  Statistical,  // about five digits
  Rough,        // the same, but layers round their operands, though more finely than int8 does
};

}  // namespace ferry
