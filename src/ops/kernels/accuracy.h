#pragma once

#include <cstdint>

namespace ferry {

// Statistics of a tensor need only about five digits of it, which quicker kernels can give.
enum class Accuracy : uint8_t { Full, Statistical };

}  // namespace ferry
